# Times R's fit of each question in a table, from data frame to coefficient table.
# Rscript peers.R TABLE.csv FORMULA FAMILY PEER METHOD OUT.csv
arguments <- commandArgs(trailingOnly = TRUE)
formula <- as.formula(arguments[2])
family <- arguments[3]
peer <- arguments[4]
reml <- arguments[5] == "REML"
suppressWarnings(suppressPackageStartupMessages(library(peer, character.only = TRUE)))

fit <- function(table) {
  if (peer == "glmmTMB") {
    distribution <- switch(family,
      beta = beta_family(), binomial = binomial(), poisson = poisson(), negative_binomial = nbinom2()
    )
    model <- glmmTMB(formula, table, family = distribution, REML = reml)
    return(list(coefficients = coef(summary(model))$cond, log_likelihood = -model$fit$objective))
  }
  if (peer == "ordinal") {
    outcome <- all.vars(formula)[1]
    table[[outcome]] <- factor(table[[outcome]])
    model <- do.call(clmm, list(formula, data = table))
  } else {
    model <- lmer(formula, table, REML = reml)
  }
  list(coefficients = coef(summary(model)), log_likelihood = as.numeric(logLik(model)))
}
quietly <- function(table) {
  failed <- list(coefficients = matrix(NA, 1, 2), log_likelihood = NA)
  tryCatch(suppressWarnings(suppressMessages(fit(table))), error = function(error) failed)
}

table <- read.csv(arguments[1], stringsAsFactors = TRUE)
# A small fit first, so that loading the package's code is not timed.
if (nrow(table) > 5000) invisible(quietly(droplevels(head(table, 400))))
results <- lapply(split(table, table$question), function(rows) {
  seconds <- system.time(result <- quietly(droplevels(rows)))
  data.frame(
    version = as.character(packageVersion(peer)),
    seconds = seconds[["user.self"]] + seconds[["sys.self"]],
    log_likelihood = result$log_likelihood,
    estimate = result$coefficients[, 1],
    std_error = result$coefficients[, 2],
    question = rows$question[1]
  )
})
write.csv(do.call(rbind, results), arguments[6], row.names = FALSE)
