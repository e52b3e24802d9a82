# What bias-stats reads from an lme4 fit, as flat numeric vectors.
function(model) {
  effects <- lme4::ranef(model, condVar = FALSE)
  covariances <- lme4::VarCorr(model)
  satterthwaite <- inherits(model, "lmerModLmerTest")
  convergence <- model@optinfo$conv
  list(
    beta = lme4::fixef(model),
    covariance = as.vector(as.matrix(vcov(model))),
    covariance_by_x = if (satterthwaite) unlist(model@Jac_list) else numeric(),
    x_covariance = if (satterthwaite) as.vector(model@vcov_varpar) else numeric(),
    dispersion = sigma(model),
    log_likelihood = as.numeric(logLik(model)),
    iterations = as.numeric(model@optinfo$feval),
    singular = as.numeric(lme4::isSingular(model)),
    # lme4 gives negative codes to failures, and positive ones to advice on scaling.
    failed = as.numeric(convergence$opt != 0 || any(convergence$lme4$code < 0)),
    eta = predict(model, type = "link"),
    random_covariances = lapply(covariances, as.vector),
    random_effects = lapply(effects, function(levels) as.vector(as.matrix(levels)))
  )
}
