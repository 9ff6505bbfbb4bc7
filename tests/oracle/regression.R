# pcr and plsr from pls, and generalised linear models on prcomp's scores.
source("tests/oracle/common.R")
suppressMessages(library(pls))

interleaved <- function(n, k) split(seq_len(n), (seq_len(n) - 1) %% k)
first <- function(x, n = 12) unname(head(as.matrix(x), n))

one <- function(fitter, table, formula, scale, ncomp, size, folds) {
  data <- table_of(table)
  n <- nrow(model.frame(as.formula(formula), data))
  fit <- do.call(fitter, list(as.formula(formula), ncomp = ncomp, data = data, scale = scale,
    validation = "CV", segments = interleaved(n, if (folds) folds else n), jackknife = TRUE))
  errors <- MSEP(fit, estimate = c("train", "CV", "adjCV"))$val
  by_size <- function(i) t(matrix(errors[i, , ], dim(errors)[2]))
  tests <- jack.test(fit, ncomp = size)
  single <- dim(errors)[2] == 1
  list(fitter = fitter, table = table, formula = formula, scale = scale, ncomp = ncomp, size = size,
    folds = folds, n = n, train = by_size(1), CV = by_size(2), adjCV = by_size(3),
    explvar = unname(explvar(fit)), coef = first(coef(fit, size, intercept = TRUE)[, , 1], 13),
    fitted = first(fitted(fit)[, , size], 5), scores = first(scores(fit)[, 1:size], 5),
    loadings = first(loadings(fit)[, 1:size]),
    weights = if (fitter == "plsr") first(loading.weights(fit)[, 1:size]),
    t = first(tests$tvalues[, , 1]), p = first(tests$pvalues[, , 1]),
    onesigma = if (single) selectNcomp(fit, "onesigma"))
}

cases <- list(
  Hitters = list("Hitters", "Salary ~ .", TRUE, 19, 5, 10),
  Hitters_raw = list("Hitters", "log(Salary) ~ .", FALSE, 12, 4, 7),
  Credit = list("Credit", "Balance ~ .", TRUE, 11, 4, 0),
  Heart = list("Heart", "MaxHR ~ .", TRUE, 16, 3, 10),
  mtcars = list("mtcars", "mpg ~ .", TRUE, 10, 2, 0),
  ozone = list("ozone", "maxO3 ~ T9 + T12 + Ne9 + Vx9 + maxO3v + vent + pluie", FALSE, 6, 3, 5),
  Default = list("Default", "balance ~ default * income + student", TRUE, 4, 2, 10),
  NCI60 = list("NCI60", "G1 ~ .", TRUE, 20, 4, 8),
  Khan = list("Khan", "G2 ~ . - tumour - set", FALSE, 6, 3, 5),
  iris_two = list("iris", "cbind(Sepal.Length, Sepal.Width) ~ .", TRUE, 4, 2, 10),
  mtcars_three = list("mtcars", "cbind(mpg, hp, qsec) ~ .", FALSE, 8, 3, 0),
  Hitters_two = list("Hitters", "cbind(Salary, Hits) ~ .", TRUE, 10, 4, 10))
linear <- list()
for (fitter in c("pcr", "plsr")) for (name in names(cases))
  linear[[paste(fitter, name)]] <- do.call(one, c(fitter, cases[[name]]))

generalised <- function(table, formula, family, size) {
  frame <- model.frame(as.formula(formula), table_of(table))
  x <- model.matrix(attr(frame, "terms"), frame)[, -1]
  y <- as.matrix(model.response(frame))
  if (is.character(y)) y <- as.matrix(as.numeric(model.response(frame)) - 1)
  offset <- model.offset(frame)
  if (is.null(offset)) offset <- numeric(nrow(x))
  law <- get(family)()
  on_rows <- function(rows) {
    pc <- prcomp(x[rows, ], scale. = TRUE, rank. = size)
    fit <- glm(drop(y[rows, ]) ~ pc$x, family = law, offset = offset[rows],
               control = list(epsilon = 1e-12, maxit = 100))
    slopes <- pc$rotation / pc$scale
    back <- rbind(c(1, -pc$center %*% slopes), cbind(0, slopes))
    list(fit = fit, back = back, coef = drop(back %*% coef(fit)), scale = pc$scale)
  }
  all <- on_rows(seq_len(nrow(x)))
  folds <- interleaved(nrow(x), 5)
  refits <- lapply(folds, function(held) on_rows(-held))
  eta <- offset
  for (k in 1:5) eta[folds[[k]]] <- eta[folds[[k]]] + cbind(1, x[folds[[k]], ]) %*% refits[[k]]$coef
  scaled <- sapply(refits, function(r) r$coef * c(1, r$scale / all$scale))
  w <- all$fit$prior.weights
  link <- predict(all$fit, se.fit = TRUE)
  list(table = table, formula = formula, family = family, size = size, n = nrow(x),
    coef = unname(all$coef), deviance = deviance(all$fit), null = all$fit$null.deviance,
    se = unname(sqrt(diag(all$back %*% vcov(all$fit) %*% t(all$back)))),
    robust = unname(sqrt(diag(all$back %*% sandwich::vcovHC(all$fit, "HC0") %*% t(all$back)))),
    p = unname(coef(summary(all$fit))[, 4]), jackknife = unname(apply(scaled, 1, sd) * 4 / sqrt(5)),
    fitted = unname(head(fitted(all$fit))), residuals = unname(head(residuals(all$fit))),
    link = unname(head(link$fit)), link_se = unname(head(link$se.fit)),
    cv = sum(law$dev.resids(all$fit$y, law$linkinv(eta), w)) / sum(w))
}
glms <- lapply(list(
  Heart = list("Heart", "AHD ~ .", "binomial", 4),
  Default = list("Default", "default ~ .", "binomial", 2),
  Votes = list("HouseVotes84", "Class ~ .", "binomial", 3),
  batting = list("Hitters", "cbind(Hits, AtBat - Hits) ~ Years + Walks + RBI + League", "binomial", 2),
  homers = list("Hitters", "HmRun ~ Years + Walks + RBI + Division + offset(log(AtBat))", "poisson", 3),
  cards = list("Credit", "Cards ~ .", "poisson", 5),
  carb = list("mtcars", "carb ~ .", "poisson", 2),
  mpg = list("mtcars", "mpg ~ .", "Gamma", 3),
  chol = list("Heart", "Chol ~ .", "Gamma", 5),
  limit = list("Credit", "Age ~ .", "Gamma", 4)), function(case) do.call(generalised, case))

classes <- function(table, formula, size) {
  frame <- model.frame(as.formula(formula), table_of(table))
  pc <- prcomp(model.matrix(attr(frame, "terms"), frame)[, -1], scale. = TRUE, rank. = size)
  fit <- nnet::multinom(model.response(frame) ~ pc$x, reltol = 0, abstol = 0, maxit = 5000,
                        trace = FALSE, Hess = TRUE)
  list(table = table, formula = formula, size = size, deviance = deviance(fit),
    slopes = unname((pc$rotation / pc$scale) %*% t(coef(fit))[-1, ]),
    se = unname(sqrt(diag(vcov(fit)))), fitted = first(fitted(fit), 5))
}
multinomials <- list(Heart = classes("Heart", "ChestPain ~ .", 3),
  Credit = classes("Credit", "Ethnicity ~ .", 4),
  ozone = classes("ozone", "vent ~ T9 + T12 + Ne9 + maxO3v", 2))

# The lab of An Introduction to Statistical Learning, section 6.5.3, with R's folds and split.
hitters <- na.omit(table_of("Hitters"))
set.seed(2)
folds <- pcr(Salary ~ ., data = hitters, scale = TRUE, validation = "CV")$validation$segments
set.seed(1)
lab <- list(folds = unname(lapply(folds, function(f) f - 1)), train = sample(263, 263 / 2) - 1)

record(list(linear = linear, glms = glms, multinomials = multinomials, lab = lab), "regression")
