# Fits each estimable model of cases.csv, and writes expected/. Run from this folder:
# Rscript fit.R [FAMILY]. With a family, the stored rows of the others are kept.
suppressPackageStartupMessages({
  library(lmerTest)
  library(glmmTMB)
})
source("examples.R")
write_examples(tempdir())

read_input <- function(name) {
  file <- paste0(name, ".csv")
  read.csv(file.path(if (file.exists(file.path("inputs", file))) "inputs" else tempdir(), file))
}

fit_ordinal <- function(formula, table, is_mixed) {
  groups <- unlist(lapply(reformulas::findbars(formula), function(bar) all.vars(bar[[3]])))
  for (column in c(all.vars(formula)[1], groups)) table[[column]] <- factor(table[[column]])
  if (!is_mixed) return(ordinal::clm(formula, data = table))
  control <- ordinal::clmm.control(gradTol = 1e-7, maxIter = 200, useMatrix = TRUE)
  arguments <- list(formula, data = table, weights = table$w, control = control, Hess = FALSE)
  model <- do.call(ordinal::clmm, arguments)
  # clmm takes second differences with steps of 1e-4, where its likelihood's noise shows. With a
  # factor as the slope, one standard error was 0.31 at this gradTol and 0.41 at 1e-11. So these are
  # differences of clmm's own likelihood with steps of 0.05 standard errors, which a first, rough
  # Hessian gives. Parameters that ran off to infinity are left out.
  likelihood <- do.call(ordinal::clmm, c(arguments, doFit = FALSE))
  best <- model$optRes$par
  free <- abs(best) < 15
  hessian_along <- function(axes, step) {
    at <- function(z) ordinal:::getNLA(likelihood, replace(best, free, best[free] + axes %*% z))
    ordinal:::deriv12(at, numeric(sum(free)), delta = step)$Hessian
  }
  rough <- eigen(hessian_along(diag(sum(free)), 1e-3), symmetric = TRUE)
  axes <- t(t(rough$vectors) / sqrt(pmax(abs(rough$values), 1)))
  covariance <- matrix(NA, length(best), length(best))
  covariance[free, free] <- axes %*% solve(hessian_along(axes, 0.05), t(axes))
  fixed <- seq_along(coef(model))
  model$covariance <- covariance[fixed, fixed, drop = FALSE]
  model
}

fit <- function(case, table) {
  formula <- as.formula(case$formula)
  reml <- case$method == "REML"
  table$w <- if (nzchar(case$weights)) table[[case$weights]] else 1
  is_mixed <- grepl("|", case$formula, fixed = TRUE)
  if (case$family == "ordinal") return(fit_ordinal(formula, table, is_mixed))
  if (case$family != "gaussian") {
    family <- switch(case$family,
      beta = beta_family(), binomial = binomial(), poisson = poisson(), negative_binomial = nbinom2()
    )
    control <- glmmTMBControl(rank_check = "adjust")
    return(glmmTMB(formula, table, family = family, weights = w, REML = reml, control = control))
  }
  if (!is_mixed) return(lm(formula, table))
  lmer(formula, table, REML = reml, weights = w, control = lmerControl(optimizer = "bobyqa"))
}

coefficients_of <- function(model) {
  table <- switch(class(model)[1],
    glmmTMB = coef(summary(model))$cond,
    clmm = cbind(coef(model), sqrt(diag(model$covariance))),
    coef(summary(model))
  )
  df <- if (inherits(model, "lm")) model$df.residual else if ("df" %in% colnames(table)) table[, "df"] else Inf
  rows <- data.frame(name = rownames(table), estimate = table[, 1], std_error = table[, 2], df = df)
  rows[!is.na(rows$estimate), ]
}

# Each effect's standard deviation, and with `other` each correlation.
variances_of <- function(model) {
  if (inherits(model, c("lm", "clm"))) return(NULL)
  terms <- if (inherits(model, "glmmTMB")) VarCorr(model)$cond else VarCorr(model)
  do.call(rbind, Map(function(term, covariance) {
    cells <- which(upper.tri(covariance, diag = TRUE), arr.ind = TRUE)
    same <- cells[, 1] == cells[, 2]
    spread <- sqrt(diag(covariance))
    data.frame(
      term = sub("\\.\\d$", "", term), effect = rownames(covariance)[cells[, 1]],
      other = ifelse(same, "", rownames(covariance)[cells[, 2]]),
      value = ifelse(same, spread[cells[, 1]], (covariance / outer(spread, spread))[cells])
    )[same | covariance[cells] != 0, ]
  }, names(terms), terms))
}

cases <- read.csv("cases.csv", colClasses = "character")
out <- list()
families <- commandArgs(trailingOnly = TRUE)
if (!length(families)) families <- cases$family
for (name in c("coefficients", "fits", "variances")) {
  if (!all(cases$family %in% families)) {
    out[[name]] <- subset(read.csv(file.path("expected", paste0(name, ".csv"))), !family %in% families)
  }
}
for (row in which(cases$status %in% c("ok", "singular") & cases$family %in% families)) {
  case <- cases[row, ]
  table <- read_input(case$table)
  groups <- if (nzchar(case$by)) split(table, table[[case$by]]) else list(all = table)
  for (group in names(groups)) {
    model <- fit(case, groups[[group]])
    keep <- function(name, rows) if (!is.null(rows)) {
      key <- data.frame(case[c("case", "family", "method")], group = group)
      out[[name]] <<- rbind(out[[name]], cbind(key, rows, row.names = NULL))
    }
    keep("coefficients", coefficients_of(model))
    keep("variances", variances_of(model))
    log_likelihood <- if (inherits(model, "glmmTMB")) {
      # An optimum at infinity is never reached.
      if (model$fit$convergence != 0) message(case$case, ", ", case$family, ": ", model$fit$message)
      -model$fit$objective
    } else {
      as.numeric(logLik(model, REML = case$method == "REML"))
    }
    peer <- switch(class(model)[1], lm = "stats", glmmTMB = "glmmTMB", clm = , clmm = "ordinal", "lmerTest")
    keep("fits", data.frame(
      peer = paste(if (peer == "stats") "R's lm" else peer, packageVersion(peer)),
      n = nrow(model.frame(model)), log_likelihood = log_likelihood,
      dispersion = if (peer == "ordinal") 1 else sigma(model)
    ))
  }
}

# Predictions for one model of each family.
crossed <- read.csv("inputs/crossed.csv")
for (row in which(cases$case == "crossed terms" & cases$method == "ML")) {
  model <- fit(cases[row, ], crossed)
  effects <- as.data.frame(ranef(model))
  out$effects <- rbind(out$effects, with(effects,
    data.frame(family = cases$family[row], group = grpvar, level = grp, estimate = condval)))
}
slope <- fit(cases[cases$case == "crossed slopes" & cases$family == "poisson", ], read_input("slopes"))
out$slope_effects <- with(as.data.frame(ranef(slope)), data.frame(level = grp, effect = term, estimate = condval))

# At a variance of zero glmer computes no Hessian, so its standard errors are not glmmTMB's.
flat <- glmer(yes ~ style + (1 | person) + (1 | item), read.csv("inputs/flat.csv"), binomial,
  control = glmerControl(optimizer = "bobyqa", tolPwrss = 1e-12))
out$singular_glmer <- data.frame(std_error = coef(summary(flat))[, 2])

for (name in names(out)) {
  rounded <- lapply(out[[name]], function(column) if (is.double(column)) signif(column, 9) else column)
  write.csv(rounded, file.path("expected", paste0(name, ".csv")), row.names = FALSE)
}
