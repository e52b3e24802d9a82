# Fits each estimable model of cases.csv, and writes expected/. Run from this folder: Rscript fit.R
suppressPackageStartupMessages({
  library(lmerTest)
  library(glmmTMB)
})

fit <- function(case, table) {
  formula <- as.formula(case$formula)
  reml <- case$method == "REML"
  if (case$family != "gaussian") {
    family <- if (case$family == "beta") beta_family() else binomial()
    control <- glmmTMBControl(rank_check = "adjust")
    return(glmmTMB(formula, table, family = family, REML = reml, control = control))
  }
  if (!grepl("|", case$formula, fixed = TRUE)) return(lm(formula, table))
  lmer(formula, table, REML = reml, control = lmerControl(optimizer = "bobyqa"))
}

coefficients_of <- function(model) {
  tmb <- inherits(model, "glmmTMB")
  table <- if (tmb) coef(summary(model))$cond else coef(summary(model))
  df <- if (tmb) Inf else if (inherits(model, "lm")) model$df.residual else table[, "df"]
  rows <- data.frame(name = rownames(table), estimate = table[, 1], std_error = table[, 2], df = df)
  rows[!is.na(rows$estimate), ]
}

variances_of <- function(model) {
  if (inherits(model, "lm")) return(NULL)
  terms <- if (inherits(model, "glmmTMB")) VarCorr(model)$cond else VarCorr(model)
  if (length(terms)) data.frame(term = names(terms), std_dev = sqrt(unlist(lapply(terms, `[`, 1))))
}

# The test that the two gender contrasts are both zero.
joint_test_of <- function(model, coefficients) {
  chosen <- coefficients$name %in% c("genderm", "genderx")
  if (sum(chosen) != 2 || "genderf" %in% coefficients$name || inherits(model, "lm")) return(NULL)
  if (inherits(model, "glmmTMB")) {
    b <- coefficients$estimate[chosen]
    chi2 <- drop(b %*% solve(vcov(model)$cond[chosen, chosen], b))
    return(data.frame(statistic = chi2 / 2, df = Inf, p_value = pchisq(chi2, 2, lower.tail = FALSE)))
  }
  test <- contestMD(model, diag(length(chosen))[chosen, ])
  data.frame(statistic = test$`F value`, df = test$DenDF, p_value = test$`Pr(>F)`)
}

cases <- read.csv("cases.csv", colClasses = "character")
out <- list()
for (row in which(cases$status %in% c("ok", "singular"))) {
  case <- cases[row, ]
  table <- read.csv(file.path("inputs", paste0(case$table, ".csv")))
  groups <- if (nzchar(case$by)) split(table, table[[case$by]]) else list(all = table)
  for (group in names(groups)) {
    model <- fit(case, groups[[group]])
    keep <- function(name, rows) if (!is.null(rows)) {
      key <- data.frame(case[c("case", "family", "method")], group = group)
      out[[name]] <<- rbind(out[[name]], cbind(key, rows, row.names = NULL))
    }
    coefficients <- coefficients_of(model)
    keep("joint_tests", joint_test_of(model, coefficients))
    keep("coefficients", coefficients)
    keep("variances", variances_of(model))
    log_likelihood <- if (inherits(model, "glmmTMB")) {
      stopifnot(model$fit$convergence == 0)
      -model$fit$objective
    } else {
      as.numeric(logLik(model, REML = case$method == "REML"))
    }
    peer <- switch(class(model)[1], lm = "stats", glmmTMB = "glmmTMB", "lmerTest")
    keep("fits", data.frame(
      peer = paste(if (peer == "stats") "R's lm" else peer, packageVersion(peer)),
      n = nobs(model), log_likelihood = log_likelihood, dispersion = sigma(model)
    ))
  }
}

# Predictions for one model of each family, and a model with a random slope for the lme4 engine.
crossed <- read.csv("inputs/crossed.csv")
for (row in which(cases$case == "crossed terms" & cases$method == "ML")) {
  model <- fit(cases[row, ], crossed)
  effects <- as.data.frame(ranef(model))
  out$effects <- rbind(out$effects, with(effects,
    data.frame(family = cases$family[row], group = grpvar, level = grp, estimate = condval)))
}
slope <- lmer(score ~ gender + x + (1 | person) + (1 + x | item), crossed)
out$slope_coefficients <- coefficients_of(slope)
out$slope_variances <- as.data.frame(VarCorr(slope))[c("grp", "var1", "var2", "sdcor")]

# At a variance of zero glmer computes no Hessian, so its standard errors are not glmmTMB's.
flat <- glmer(yes ~ style + (1 | person) + (1 | item), read.csv("inputs/flat.csv"), binomial,
  control = glmerControl(optimizer = "bobyqa", tolPwrss = 1e-12))
out$singular_glmer <- data.frame(std_error = coef(summary(flat))[, 2])

for (name in names(out)) {
  rounded <- lapply(out[[name]], function(column) if (is.double(column)) signif(column, 9) else column)
  write.csv(rounded, file.path("expected", paste0(name, ".csv")), row.names = FALSE)
}
