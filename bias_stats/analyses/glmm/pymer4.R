local({
  # What bias-stats reads from an lme4 fit, as flat numeric vectors.
  read <- function(model) {
    effects <- lme4::ranef(model, condVar = FALSE)
    covariances <- lme4::VarCorr(model)
    satterthwaite <- inherits(model, "lmerModLmerTest")
    theta <- if (lme4::isGLMM(model)) lme4::getME(model, "glmer.nb.theta") else NA
    convergence <- model@optinfo$conv
    list(
      beta = lme4::fixef(model),
      covariance = as.vector(as.matrix(vcov(model))),
      covariance_by_x = if (satterthwaite) unlist(model@Jac_list) else numeric(),
      x_covariance = if (satterthwaite) as.vector(model@vcov_varpar) else numeric(),
      dispersion = if (is.na(theta)) sigma(model) else theta,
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

  # pymer4 does not wrap this one. It fits again from its call, which must so hold the values.
  glmer_nb <- function(formula, data, ...) {
    call <- as.call(list(quote(lme4::glmer.nb), as.formula(formula), data = data, ...))
    suppressMessages(suppressWarnings(eval(call, asNamespace("lme4"))))
  }

  list(read = read, glmer_nb = glmer_nb)
})
