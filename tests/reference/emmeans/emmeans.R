# Asks emmeans each question of each model, and writes expected.csv and anova.csv.
# Run from this folder: Rscript emmeans.R
# Rows come in our order, with the last column running fastest.
suppressPackageStartupMessages({
  library(lmerTest)
  library(glmmTMB)
  library(emmeans)
})
emm_options(lmer.df = "satterthwaite", msg.interaction = FALSE, msg.nesting = FALSE)
everything <- read.csv("rows.csv")
designs <- list(
  balanced = everything,
  unbalanced = subset(everything, kept == 1),
  empty = subset(everything, kept == 1 & !(gender == "male" & race == "White"))
)

fit <- function(formula, family, design) {
  data <- designs[[design]]
  is_mixed <- grepl("|", formula, fixed = TRUE)
  formula <- as.formula(formula)
  if (family == "ordinal") {
    for (column in c("rating", "item", "person")) data[[column]] <- factor(data[[column]])
    if (!is_mixed) return(do.call(ordinal::clm, list(formula, data = data)))
    model <- do.call(ordinal::clmm, list(formula, data = data, control = ordinal::clmm.control(method = "ucminf")))
    stopifnot(max(abs(model$gradient)) < 0.01)
    return(model)
  }
  if (family == "gaussian" && !is_mixed) return(do.call(lm, list(formula, data)))
  control <- lmerControl(optimizer = "bobyqa", check.rankX = "silent.drop.cols")
  if (family == "gaussian") return(do.call(lmer, list(formula, data, control = control)))
  family <- switch(family,
    beta = beta_family(), binomial = binomial(), poisson = poisson(), negative_binomial = nbinom2()
  )
  do.call(glmmTMB, list(formula, data, family = family, control = glmmTMBControl(rank_check = "adjust")))
}

question <- function(ask, terms = NULL, within = NULL, at = list(), scale = "link") {
  list(ask = ask, terms = terms, within = within, at = at, scale = scale)
}

answer <- function(model, family, q) {
  if (q$ask == "joint") {
    tests <- as.data.frame(joint_tests(model, showconf = FALSE))
    return(data.frame(
      term = tests[["model term"]], estimate = tests$F.ratio, std_error = NA, df = tests$df2,
      conf_low = NA, conf_high = NA, p_value = tests$p.value, num_df = tests$df1
    ))
  }
  is_rating <- family == "ordinal" && q$scale == "response"
  options <- c(list(model, at = q$at), if (is_rating) list(mode = "mean.class"))
  if (q$ask == "slopes") {
    specs <- rev(c(q$within, q$terms[-1]))
    grid <- do.call(emtrends, c(options, list(specs = specs, var = q$terms[1], delta.var = 0.001)))
    q$terms <- q$terms[-1]
  } else {
    grid <- do.call(emmeans, c(options, list(specs = rev(c(q$within, q$terms)))))
  }
  if (q$ask != "means" && length(q$terms)) {
    if (q$scale == "response" && !is_rating) grid <- regrid(grid)
    grid <- contrast(grid, interaction = "trt.vs.ctrl", by = rev(q$within))
  }
  type <- if (q$scale == "link" || (q$ask == "slopes")) "link" else "response"
  found <- summary(grid, infer = TRUE, adjust = "none", type = type)
  ends <- attr(found, "clNames")
  data.frame(
    term = "", estimate = found[[attr(found, "estName")]], std_error = found$SE, df = found$df,
    conf_low = found[[ends[1]]], conf_high = found[[ends[2]]],
    p_value = if (q$ask == "means") NA else found$p.value, num_df = NA
  )
}

usual <- function(scales) {
  each <- lapply(scales, function(scale) list(
    question("means", "race", scale = scale),
    question("means", c("gender", "model"), at = list(years = 3), scale = scale),
    question("contrasts", "race", scale = scale),
    question("contrasts", "gender", within = "model", scale = scale),
    question("contrasts", c("gender", "race"), scale = scale)
  ))
  c(unlist(each, recursive = FALSE), list(question("slopes", "years", "gender"), question("joint")))
}
both <- c("link", "response")
ratios <- list(question("contrasts", "gender", within = "model", scale = "ratio"))
cases <- list()
case <- function(formula, family, design, questions) {
  cases[[length(cases) + 1]] <<- list(formula = formula, family = family, design = design, questions = questions)
}

fixed <- "~ gender * (race + model + years) + urban"
outcomes <- c(
  gaussian = "score", binomial = "yes", beta = "share", poisson = "count",
  negative_binomial = "bursts", ordinal = "rating"
)
for (family in names(outcomes)) for (design in c("balanced", "unbalanced")) {
  offset <- if (family %in% c("poisson", "negative_binomial")) "+ offset(log(words))" else ""
  random <- switch(family,
    gaussian = "(1 + gender | item) + (1 | person)", ordinal = "(1 | item)", "(1 | item) + (1 | person)"
  )
  formula <- paste(outcomes[family], fixed, offset, "+", random)
  questions <- if (family == "gaussian") usual("link") else c(usual(both), if (family != "ordinal") ratios)
  case(formula, family, design, questions)
}
cells <- list(question("means", c("gender", "race")), question("contrasts", "gender", within = "race"))
case(paste("score", fixed, "+ (1 | item) + (1 | person)"), "gaussian", "empty", c(usual("link"), cells))
case(paste("yes", fixed, "+ (1 | item)"), "binomial", "empty", c(usual(both), cells))
case(paste("rating", fixed), "ordinal", "unbalanced", usual(both))
case(paste("log(pay)", fixed, "+ (1 | item) + (1 | person)"), "gaussian", "unbalanced", c(usual(both), ratios))
case("score ~ gender * race * model + years", "gaussian", "unbalanced", list(
  question("joint"), question("contrasts", c("gender", "race"), within = "model"),
  question("contrasts", "gender", within = c("race", "model")),
  question("contrasts", "gender", at = list(race = c("Black", "White")))
))
numbers <- list(
  question("means", "gender"), question("means", c("gender", "years"), at = list(years = c(2, 7))),
  question("contrasts", "years", within = "gender", at = list(years = c(2, 7))),
  question("slopes", "years", "gender", at = list(years = 3)), question("slopes", c("years", "gender")),
  question("joint")
)
case("score ~ gender * log(years) + scale(words) + (1 | item) + (1 | person)", "gaussian", "unbalanced", numbers)
case("score ~ gender * (years + I(years^2)) + (1 | item)", "gaussian", "unbalanced", numbers)
case("count ~ gender + offset(log(words)) + (1 | item)", "poisson", "unbalanced", list(
  question("means", "gender", at = list(words = 100), scale = "response")
))
case("score ~ race + name + gender + (1 | item)", "gaussian", "unbalanced", list(
  question("means", "race"), question("means", "gender"), question("contrasts", "race")
))
case("score ~ race / gender + (1 | item) + (1 | person)", "gaussian", "unbalanced", list(question("joint")))
case("score ~ gender * urban + (1 | item)", "gaussian", "unbalanced", list(
  question("joint"), question("contrasts", "gender")
))

expected <- do.call(rbind, lapply(cases, function(own) {
  model <- fit(own$formula, own$family, own$design)
  do.call(rbind, lapply(own$questions, function(q) {
    found <- suppressMessages(answer(model, own$family, q))
    found[-1] <- lapply(found[-1], function(x) signif(as.numeric(x), 6))
    cbind(
      formula = gsub(" +", " ", own$formula), family = own$family, design = own$design, ask = q$ask,
      terms = paste(q$terms, collapse = " "), within = paste(q$within, collapse = " "),
      at = if (length(q$at)) as.character(jsonlite::toJSON(q$at)) else "", scale = q$scale, found
    )
  }))
}))
write.csv(expected, "expected.csv", row.names = FALSE, na = "")

pairs <- list(
  c("score ~ gender + race + (1 | item)", "score ~ gender * race + (1 | item)", "gaussian"),
  c("score ~ gender + (1 | item)", "score ~ gender + (1 | item) + (1 | person)", "gaussian"),
  c("yes ~ gender + (1 | item)", "yes ~ gender + years + race + (1 | item)", "binomial"),
  c("bursts ~ gender + (1 | item)", "bursts ~ gender * model + (1 | item)", "negative_binomial"),
  c("rating ~ gender + (1 | item)", "rating ~ gender * model + (1 | item)", "ordinal"),
  c("score ~ (1 | item)", "score ~ (0 + gender | item)", "gaussian"),
  c("score ~ years + (1 + years || item)", "score ~ years + (1 + gender + years | item)", "gaussian")
)
write.csv(row.names = FALSE, file = "anova.csv", do.call(rbind, lapply(pairs, function(pair) {
  # anova of a clmm looks its models up by name, at the top level.
  small <<- fit(pair[1], pair[3], "unbalanced")
  large <<- fit(pair[2], pair[3], "unbalanced")
  test <- as.data.frame(suppressMessages(anova(small, large)))
  data.frame(
    small = pair[1], large = pair[2], family = pair[3],
    statistic = test[2, intersect(c("Chisq", "LR.stat"), names(test))], p_value = test[2, ncol(test)],
    aic_small = test$AIC[1], aic_large = test$AIC[2]
  )
})))

# The first rows' predictions, with their random effects and without.
model <- fit("score ~ gender * race + scale(years) + (1 + gender | item) + (1 | person)", "gaussian", "unbalanced")
counts <- fit("count ~ gender + offset(log(words)) + (1 | item)", "poisson", "unbalanced")
new <- everything[seq(1, nrow(everything), 19), ]
write.csv(row.names = FALSE, file = "predictions.csv", signif(digits = 6, data.frame(
  score = predict(model, new), typical = predict(model, new, re.form = NA),
  count = predict(counts, new, type = "response")
)))
