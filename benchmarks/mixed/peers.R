# Times R's fit of each question in a table, from data frame to coefficient table.
# Rscript peers.R TABLE.csv FORMULA FAMILY PEER OUT.csv
arguments <- commandArgs(trailingOnly = TRUE)
formula <- as.formula(arguments[2])
family <- arguments[3]
peer <- arguments[4]
suppressWarnings(suppressPackageStartupMessages(library(peer, character.only = TRUE)))

fit <- function(table) {
  if (peer != "glmmTMB") {
    model <- lmer(formula, table)
    return(list(coefficients = coef(summary(model)), log_likelihood = as.numeric(logLik(model))))
  }
  model <- glmmTMB(formula, table,
    family = if (family == "beta") beta_family() else binomial(), REML = family == "beta"
  )
  list(coefficients = coef(summary(model))$cond, log_likelihood = -model$fit$objective)
}

table <- read.csv(arguments[1])
# A small fit first, so that loading the package's code is not timed.
invisible(try(suppressWarnings(suppressMessages(fit(head(table, 1000)))), silent = TRUE))
results <- lapply(split(table, table$question), function(rows) {
  seconds <- system.time(result <- fit(rows))
  data.frame(
    version = as.character(packageVersion(peer)),
    seconds = seconds[["user.self"]] + seconds[["sys.self"]],
    log_likelihood = result$log_likelihood,
    estimate = result$coefficients[, 1],
    std_error = result$coefficients[, 2],
    question = rows$question[1]
  )
})
write.csv(do.call(rbind, results), arguments[5], row.names = FALSE)
