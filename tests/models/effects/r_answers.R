# Writes r_answers.csv for test_against_r.py, from the tables in a folder.
# Run it with `python -m tests.models.effects.public_tables`.
suppressMessages({ library(MatchIt); library(Matching); library(sandwich) })
arguments <- commandArgs(TRUE)
answers <- NULL

answer_all <- function(name) {
  d <- read.csv(file.path(arguments[1], paste0(name, ".csv")))
  terms <- readLines(file.path(arguments[1], paste0(name, ".terms")))
  formula <- reformulate(terms, "t")
  x <- model.matrix(formula, d)
  x[, -1] <- scale(x[, -1])
  logistic <- suppressWarnings(glm(d$t ~ x - 1, family = binomial, epsilon = 1e-12, maxit = 100))
  score <- fitted(logistic)
  record <- function(options, estimate, variance) {
    answers <<- rbind(answers, data.frame(
      table = name, options = options, estimate = signif(c(estimate), 10),
      std_error = signif(sqrt(c(variance)), 10)
    ))
  }

  # The CPS controls overlap with the treated only for the ATT.
  for (estimand in if (name == "nsw_cps") "att" else c("att", "ate")) {
    for (calc in 0:1) {
      m <- Match(d$y, d$t, score, estimand = toupper(estimand), distance.tolerance = 0, Var.calc = calc)
      variance <- c("known_score", "known_score_robust")[calc + 1]
      record(sprintf("estimand=%s variance=%s", estimand, variance), m$est, m$se^2)
    }

    weigh <- function(e) (if (estimand == "att") e else 1) / ifelse(d$t == 1, e, 1 - e)
    fit <- lm(y ~ t, d, weights = weigh(score))
    options <- sprintf("method=ipw estimand=%s", estimand)
    record(paste(options, "variance=fixed_weights"), coef(fit)[2], vcovHC(fit, "HC0")[2, 2])
    # The sandwich of the score's and the weighted regression's equations, solved together.
    equations <- function(p) {
      e <- plogis(c(x %*% p[-(1:2)]))
      cbind(cbind(1, d$t) * weigh(e) * (d$y - p[1] - p[2] * d$t), x * (d$t - e))
    }
    solution <- c(coef(fit), coef(logistic))
    bread <- solve(numDeriv::jacobian(function(p) colSums(equations(p)), solution))
    record(options, coef(fit)[2], (bread %*% crossprod(equations(solution)) %*% t(bread))[2, 2])

    fit <- lm(d$y ~ I(x * (1 - d$t)) + I(x * d$t) - 1)
    means <- colMeans(x[estimand == "ate" | d$t == 1, ])
    contrast <- c(-means, means)
    record(
      sprintf("method=regression estimand=%s variance=fixed_covariates", estimand),
      contrast %*% coef(fit), contrast %*% suppressWarnings(vcovHC(fit, "HC0")) %*% contrast
    )

    # AIPW has no package here, so this is its formula, with both models taken as known.
    target <- estimand == "ate" | d$t == 1
    scores <- target * c(cbind(-x, x) %*% coef(fit)) + (2 * d$t - 1) * weigh(score) * resid(fit)
    effect <- sum(scores) / sum(target)
    record(
      sprintf("method=aipw estimand=%s variance=fixed_models", estimand),
      effect, sum((scores - target * effect)^2) / sum(target)^2
    )
  }

  # MatchIt breaks ties by row order, so only a table with no tied scores has one answer.
  if (!anyDuplicated(score)) {
    designs <- list(
      "k=1" = list(), "k=2" = list(ratio = 2), "exact=sex" = list(exact = ~sex),
      "caliper=0.2 distance=logit" = list(caliper = 0.2, link = "linear.logit")
    )
    for (options in names(designs)) {
      m <- suppressWarnings(do.call(matchit, c(list(formula, d), designs[[options]])))
      matched <- match_data(m, data = d)
      fit <- lm(y ~ t, matched, weights = weights)
      variance <- vcovCL(fit, matched$subclass, type = "HC1")[2, 2]
      record(paste("replace=False variance=matched_sets", options), coef(fit)[2], variance)
    }
  }
}

for (name in arguments[-(1:2)]) answer_all(name)
write.csv(answers, arguments[2], row.names = FALSE, quote = FALSE)
