source("tests/oracle/common.R")
suppressMessages({library(sandwich); library(splines)})

# A case: the table, the formula, and optionally the family, its link and a column of weights.
lms <- list(
  cars = list("mtcars", "mpg ~ ."),
  hitters = list("Hitters", "log(Salary) ~ ."),
  credit = list("Credit", "Balance ~ Income * Student + poly(Age, 2) + Ethnicity", w = "Cards"),
  iris = list("iris", "Sepal.Length ~ Species * Petal.Width - 1"),
  origin = list("mtcars", "mpg ~ 0 + wt + hp"),
  offset = list("mtcars", "mpg ~ wt + hp + offset(qsec)", w = "gear"),
  pieces = list("Hitters", paste("Salary ~ Years + I(Years >= 13) +",
                                 "I((Years - 5) * (Years >= 5)) + pmax(Hits - 100, 0)")),
  spline = list("Heart", "MaxHR ~ bs(Age, df = 4) + ChestPain"),
  aliased = list("mtcars", "mpg ~ wt + I(2 * wt + 1) + factor(cyl) * factor(gear) + hp"),
  mean = list("mtcars", "mpg ~ 1")
)
glms <- list(
  heart = list("Heart", "AHD ~ .", family = "binomial"),
  default = list("Default", "default ~ balance * student + income", family = "binomial"),
  probit = list("mtcars", "am ~ wt + drat", family = "binomial", link = "probit", w = "carb"),
  trials = list("Hitters", "cbind(Hits, AtBat - Hits) ~ League + Years", family = "binomial"),
  both = list("mtcars", "cbind(carb, gear) ~ wt + qsec", family = "binomial", w = "cyl"),
  shares = list("Hitters", "I(Hits / AtBat) ~ Division + Walks", family = "binomial", w = "AtBat"),
  rates = list("Hitters", "HmRun ~ League + Walks + offset(log(AtBat))", family = "poisson"),
  counts = list("HairEyeColor", "Freq ~ Hair * Eye + Sex", family = "poisson"),
  quasi = list("Credit", "Cards ~ Rating + Limit", family = "quasipoisson", w = "Education"),
  quasibinomial = list("Hitters", "cbind(HmRun, Hits) ~ Years + Walks", family = "quasibinomial"),
  gamma = list("mtcars", "mpg ~ wt + hp + factor(cyl)", family = "Gamma", w = "gear"),
  gamma_log = list("Hitters", "Salary ~ Division + log(CHits)", family = "Gamma", link = "log"),
  inverse = list("iris", "Sepal.Length ~ Petal.Length + Species", family = "inverse.gaussian"),
  gaussian = list("USArrests", "Murder ~ .", family = "gaussian", w = "UrbanPop"),
  gaussian_log = list("mtcars", "mpg ~ wt + hp", family = "gaussian", link = "log"),
  aliased = list("mtcars", "carb ~ wt + I(-wt) + hp", family = "poisson")
)

frame <- function(x) list(names = names(x), values = unname(as.matrix(x)))
first <- function(x) unname(head(x, 6))

# glm stops on the deviance, and takes its standard errors from the step before. So go on from its
# answer by half steps, which also damp the oscillation of its Gamma fit to Hitters.
settled <- function(...) {
  run <- function(extra) suppressWarnings(do.call(glm, c(list(...), extra)))
  start <- coef(run(NULL))
  for (i in 1:80) {
    start[is.na(start)] <- 0
    fit <- run(list(start = start, maxit = 1))
    start <- (start + coef(fit)) / 2
  }
  start[is.na(start)] <- 0
  run(list(start = start, epsilon = 1e-11))
}

answers <- function(case) {
  data <- table_of(case[[1]])
  if (case[[1]] == "HairEyeColor") data[1:3] <- lapply(data[1:3], \(x) factor(x, unique(x)))
  formula <- as.formula(case[[2]])
  if (!is.null(case$w) && grepl("~ \\.", case[[2]])) {
    formula <- as.formula(paste(case[[2]], "-", case$w))
  }
  arguments <- list(formula, data = data, weights = if (!is.null(case$w)) data[[case$w]])
  general <- !is.null(case$family)
  if (general) {
    arguments$family <- do.call(case$family, as.list(case$link))
  }
  fit <- do.call(if (general) settled else lm, arguments)
  new <- data[head(rownames(model.frame(fit)), 6), ]
  brief <- summary(fit)
  errors <- function(v) I(unname(sqrt(diag(v))))
  out <- list(
    case = list(table = case[[1]], formula = case[[2]], family = case$family, link = case$link,
                weights = case$w),
    coef = I(unname(coef(fit))), table = unname(coef(brief)), anova = frame(anova(fit)),
    criteria = c(deviance(fit), df.residual(fit), logLik(fit), AIC(fit), BIC(fit)),
    rows = cbind(first(fitted(fit)), first(residuals(fit)), first(residuals(fit, "pearson")),
                 first(residuals(fit, "working")), first(hatvalues(fit)), first(rstandard(fit)),
                 first(cooks.distance(fit))),
    robust = sapply(c("HC0", "HC1", if (max(hatvalues(fit)) < 0.999) c("HC2", "HC3")),
                    \(type) errors(vcovHC(fit, type)), simplify = FALSE),
    cluster = errors(vcovCL(fit, cluster = seq_len(nobs(fit)) %% 7))
  )
  if (!anyNA(coef(fit)) && length(labels(terms(fit))) > 1 && attr(terms(fit), "intercept")) {
    out$vif <- unname(suppressMessages(car::vif(fit)))
  }
  if (general) {
    out$null <- c(fit$null.deviance, fit$df.null, brief$dispersion)
    for (type in c("link", "response")) {
      out[[type]] <- unname(do.call(cbind, predict(fit, new, type, se.fit = TRUE)[1:2]))
    }
  } else {
    out$fit <- unname(c(brief$sigma, brief$r.squared, brief$adj.r.squared, brief$fstatistic[1]))
    out$limits <- unname(confint(fit, level = 0.9))
    for (kind in c("confidence", "prediction")) {
      out[[kind]] <- unname(suppressWarnings(predict(fit, new, interval = kind, weights = 1)))
    }
  }
  out
}

nested <- c("carb ~ wt", "carb ~ wt + hp + factor(cyl)", "carb ~ wt + hp")
between <- function(...) frame(do.call(anova, lapply(nested, ..., data = table_of("mtcars"))))

classes <- function(name, formula) {
  fit <- nnet::multinom(as.formula(formula), table_of(name), reltol = 1e-16, abstol = 0,
                        maxit = 5000, trace = FALSE, Hess = TRUE)
  list(table = name, formula = formula, coef = unname(t(coef(fit))),
       errors = unname(sqrt(diag(vcov(fit)))), deviance = deviance(fit), aic = AIC(fit),
       fitted = first(fitted(fit)))
}

record(list(
  lm = lapply(lms, answers), glm = lapply(glms, answers),
  between = list(formulas = nested, lm = between(FUN = lm),
                 poisson = between(FUN = settled, family = poisson),
                 Gamma = between(FUN = settled, family = Gamma)),
  multinomial = list(classes("iris", "Species ~ Sepal.Width"),
                     classes("Heart", "ChestPain ~ Oldpeak + Sex + AHD"),
                     classes("Credit", "Ethnicity ~ Cards + Student"))
), "linear")
