# Writes what compare_groups should give on inputs/crossed.csv. Needs estimatr and sandwich.
# Run from this folder: Rscript groups.R
library(estimatr)
rows <- read.csv("inputs/crossed.csv")
terms <- c("genderm", "genderx")

case <- function(name, estimate, std_error, df = NA) {
  data.frame(case = name, level = c("m", "x"), estimate, std_error, df, row.names = NULL)
}
robust <- function(name, fit) case(name, coef(fit)[terms], fit$std.error[terms], fit$df[terms])
sandwiched <- function(name, fit, variance) case(name, coef(fit)[terms], sqrt(diag(variance)[terms]))

welch <- function(name, table) {
  tests <- lapply(c("m", "x"), function(level) with(table, t.test(score[gender == level], score[gender == "f"])))
  case(
    name, sapply(tests, function(test) -diff(test$estimate)),
    sapply(tests, `[[`, "stderr"), sapply(tests, `[[`, "parameter")
  )
}

# Each cluster counts once in each group. A person has one gender; towns and items have them all,
# and get a term each.
once <- function(cluster) 1 / ave(rows$score, cluster, rows$gender, FUN = length)
rows$per_person <- once(rows$person)
rows$per_town <- once(rows$town)

# CR2 needs a working model of the errors. Ours takes the weights for inverse variances, which is
# plain CR2 of the rows times their roots. That of lm_robust(weights = ) takes all rows to vary alike.
rescaled <- function(formula, weight, cluster) {
  columns <- model.matrix(formula, rows) * sqrt(weight)
  table <- data.frame(y = rows$score * sqrt(weight), columns)
  lm_robust(reformulate(names(table)[-1], "y", intercept = FALSE), table, clusters = cluster)
}

precise <- list(epsilon = 1e-14)
linear <- lm(score ~ gender + x + item, rows, weights = per_person)
ratio <- glm(yes ~ gender + x + style + item, poisson, rows, control = precise)
weighted <- glm(yes ~ gender + x + style + item, quasipoisson, rows, weights = per_person, control = precise)
gaps <- rbind(
  welch("welch", rows),
  robust("controls", lm_robust(score ~ gender + x + style + item, rows, se_type = "HC2")),
  welch("whole clusters", aggregate(score ~ person + gender, rows, mean)),
  robust("clusters and controls", rescaled(score ~ gender + x + style + item, rows$per_person, rows$person)),
  robust("shared clusters", rescaled(score ~ gender + x + town, rows$per_town, rows$town)),
  sandwiched("crossed", linear, sandwich::vcovCL(linear, ~ person + item, type = "HC0")),
  sandwiched("log ratio", ratio, sandwich::vcovHC(ratio, type = "HC2")),
  sandwiched("clustered log ratio", weighted, sandwich::vcovCL(weighted, ~person, type = "HC2"))
)
write.csv(gaps, "expected/group_gaps.csv", row.names = FALSE)

ranks <- function(name, table, outcome) {
  y <- table[[outcome]]
  pair <- wilcox.test(y[table$gender == "m"], y[table$gender == "f"])
  all <- kruskal.test(y, table$gender)
  data.frame(
    case = name, rows = nrow(table), outcome, u = pair$statistic, p_mann_whitney = pair$p.value,
    statistic = all$statistic, p_value = all$p.value
  )
}
tests <- rbind(ranks("exact", rows[1:40, ], "score"), ranks("normal", rows, "score"), ranks("ties", rows, "events"))
write.csv(tests, "expected/group_ranks.csv", row.names = FALSE)
