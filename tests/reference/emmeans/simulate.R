# Writes rows.csv, which is simulated. Run from this folder: Rscript simulate.R
set.seed(1)
people <- expand.grid(name = 1:4, gender = c("female", "male"), race = c("Asian", "Black", "White"))
people$person <- seq_len(nrow(people))
people$name <- paste0(people$race, people$name)
rows <- merge(people, expand.grid(item = 1:8, model = c("a", "b")))
n <- nrow(rows)
rows$years <- sample(5:90, n, replace = TRUE) / 10
rows$urban <- rbinom(n, 1, 0.25)
rows$words <- sample(20:200, n, replace = TRUE)
eta <- with(rows, {
  female <- gender == "female"
  0.5 * female * (1 + (model == "b")) - 0.6 * female * (race == "Black") + 0.3 * (race == "White") +
    (years - 5) / 8 * (1 + female) + 0.3 * urban + rnorm(24, 0, 0.5)[person] + rnorm(8, 0, 0.6)[item]
})
rows$score <- round(eta + rnorm(n) + rnorm(8, 0, 0.7)[rows$item] * (rows$gender == "female"), 3)
rows$pay <- round(exp(4 + eta / 3 + rnorm(n, 0, 0.3)), 1)
rows$yes <- rbinom(n, 1, plogis(eta - 0.5))
rows$share <- pmin(pmax(round(rbeta(n, 8 * plogis(eta), 8 * plogis(-eta)), 3), 0.001), 0.999)
rows$count <- rpois(n, exp(eta / 2) * rows$words / 40)
rows$bursts <- rnbinom(n, size = 3, mu = exp(eta / 2) * rows$words / 40)
rows$rating <- findInterval(eta + rlogis(n), c(-1, 0, 1, 2.5)) + 1
# The rows of the unbalanced design.
rows$kept <- as.integer(runif(n) < with(rows, 0.9 - 0.3 * (race == "Black") - 0.3 * (gender == "male") * (model == "a")))
write.csv(rows, "rows.csv", row.names = FALSE, quote = FALSE)
