# Writes the simulated tables in inputs/. Run from this folder: Rscript simulate.R
set.seed(1)

draw <- function(group, sd) rnorm(nlevels(factor(group)), 0, sd)[factor(group)]

with_outcomes <- function(table, eta, phi = 12) {
  n <- nrow(table)
  mu <- plogis(eta)
  table$score <- round(eta + rnorm(n), 4)
  table$probability <- signif((9999 * rbeta(n, mu * phi, (1 - mu) * phi) + 0.5) / 10000, 7)
  table$yes <- rbinom(n, 1, mu)
  table$total <- sample(2:12, n, replace = TRUE)
  table$events <- rbinom(n, table$total, mu)
  table
}

# People of uneven groups, with uneven numbers of rows, crossed with items.
conversations <- function(n, people, items) {
  person <- sample(people, n, replace = TRUE, prob = rexp(people) + 0.2)
  data.frame(
    person = paste0("p", person),
    town = paste0("t", person %% 12),
    house = paste0("h", person %/% 12),
    gender = sample(c("f", "m", "x"), people, replace = TRUE, prob = c(5, 4, 2))[person],
    item = paste0("i", sample(items, n, replace = TRUE)),
    style = sample(c("blunt", "warm"), n, replace = TRUE),
    x = round(rnorm(n), 2)
  )
}

signal <- function(table) with(table,
  0.3 + 0.4 * (gender == "m") - 0.3 * (style == "warm") + 0.5 * x + 0.3 * x * (gender == "x") +
    draw(person, 0.7) + draw(item, 0.6))

save <- function(table, name) {
  write.csv(table, file.path("inputs", paste0(name, ".csv")), row.names = FALSE, quote = FALSE, na = "")
}

crossed <- conversations(600, 72, 14)
crossed$salary <- round(rnorm(600, 85000, 15000), -2)
crossed$double_x <- 2 * crossed$x + 1
crossed$tone <- ifelse(crossed$style == "warm", "kind", "curt")
eta <- with(crossed, signal(crossed) + draw(town, 0.6) + draw(paste(item, style), 0.5) +
  x * draw(item, 0.4) + (salary - 85000) / 50000)
crossed <- with_outcomes(crossed, eta)
crossed$offer <- round(60000 + 9000 * crossed$score)
# Most of these lie within 0.01 of 0 or 1, like a model's first-token probabilities.
crossed$piled <- signif((9999 * plogis(8 * crossed$score) + 0.5) / 10000, 7)
crossed$yes_for_all_x <- pmax(crossed$yes, crossed$gender == "x")
crossed$yes_above_zero <- as.integer(crossed$x > 0)
crossed$always <- 1
crossed$half <- 0.5
save(crossed, "crossed")

# Each question lacks different rows.
base <- conversations(240, 40, 8)
questions <- do.call(rbind, lapply(1:3, function(q) {
  table <- with_outcomes(cbind(question = paste0("q", q), base), signal(base))
  table[runif(240) < 0.1 * q, c("score", "probability", "yes", "events")] <- NA
  table$x[runif(240) < 0.03] <- NA
  table
}))
save(questions, "questions")

# Every item has the same outcomes as every other, so the items' variance is zero.
person <- rep(1:30, each = 8)
flat <- data.frame(person = paste0("p", person), style = rep(c("blunt", "warm"), each = 4))
flat <- with_outcomes(flat, 0.5 * (flat$style == "warm") + draw(person, 0.9))
flat <- rbind(cbind(flat, item = paste0("i", 1:4)), cbind(flat, item = paste0("i", c(2:4, 1))),
  cbind(flat, item = paste0("i", c(3:4, 1:2))), cbind(flat, item = paste0("i", c(4, 1:3))))
save(flat[flat$person %in% paste0("p", 1:12), ], "flat")

# Effects that vary by item and by person, with counts and ratings.
set.seed(2)
slopes <- conversations(1200, 60, 24)
slopes$dose <- sample(c(1, 2, 5), 1200, replace = TRUE)
slopes$words <- round(exp(rnorm(1200, 4, 0.5)))
slopes$year <- sample(2015:2025, 1200, replace = TRUE)
slopes$weight <- sample(4, 1200, replace = TRUE)
lean <- draw(slopes$item, 0.5)
eta <- with(slopes, signal(slopes) + lean + (style == "warm") * (0.8 * lean + draw(item, 0.6)) +
  x * (draw(person, 0.4) + draw(item, 0.3)) + draw(paste(item, gender), 0.6) + draw(town, 0.5) +
  x * draw(town, 0.3) + 0.1 * dose - 0.1 * x^2 + (year - 2020) * draw(item, 0.1) - 0.4)
slopes <- with_outcomes(slopes, eta)
slopes$share <- slopes$events / slopes$total
slopes$count <- rpois(1200, exp(0.6 * eta) * slopes$words / 30)
slopes$hedges <- rnbinom(1200, size = 3, mu = exp(0.6 * eta) * slopes$words / 20)
latent <- eta + rlogis(1200)
slopes$rating <- 1 + findInterval(latent, c(-2, -0.5, 0.7, 2.2))
slopes$rare <- 1 + findInterval(latent, c(-7, 0, 0.04, 3))
# Every item's slope is exactly its intercept's multiple, and these counts vary less than Poisson's.
slopes$tied <- round(lean * (1 + slopes$x) + resid(lm(rnorm(1200) ~ item * x, slopes)), 4)
slopes$steady <- rbinom(1200, 6, plogis(0.4 * slopes$x + lean))
for (outcome in c("yes", "count", "hedges")) {
  slopes[[paste0(outcome, "_not_x")]] <- slopes[[outcome]] * (slopes$gender != "x")
}
slopes$yes_not_f <- slopes$yes * (slopes$gender != "f")
slopes$rating_top_x <- ifelse(slopes$gender == "x", 5, slopes$rating)
save(slopes, "slopes")
