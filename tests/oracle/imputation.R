# Needs missMDA and mice.
source("tests/oracle/common.R")
suppressMessages(library(missMDA))

numbers <- function(name) Filter(is.numeric, table_of(name))
# Hide a fixed pattern of cells, which the tests repeat.
holed <- function(x) {
  x[(3 * row(x) + 5 * col(x) + row(x) %/% 4) %% 11 == 0] <- NA
  x
}
tables <- list(orange = table_of("orange"), ozone = numbers("ozone"), Hitters = numbers("Hitters"),
               USArrests = holed(numbers("USArrests")), mtcars = holed(numbers("mtcars")),
               Khan = holed(numbers("Khan")[1:10, 3:27]))

# missMDA stops on the change of its objective, so only a fixed count of passes gets to the end.
settle <- function(f, x, ...) suppressWarnings(f(x, ..., threshold = 0, maxiter = 1500))
filled <- function(name, ...) {
  x <- tables[[name]]
  list(table = name, options = list(...),
       cells = as.matrix(settle(imputePCA, x, ...)$completeObs)[is.na(x)])
}
fixed_points <- c(
  lapply(names(tables), filled, ncp = 2),
  lapply(c("orange", "ozone", "USArrests", "Khan"), filled, ncp = 1, scale = FALSE),
  lapply(c("orange", "ozone", "mtcars", "Khan"), filled, ncp = 2, method = "EM"),
  list(filled("orange", ncp = 2, scale = FALSE, method = "EM"), filled("ozone", ncp = 5),
       filled("orange", ncp = 2, coeff.ridge = 5), filled("orange", ncp = 2, row.w = 1:12))
)

memberships <- function(x, ...) {
  x <- x[order(!sapply(x, is.numeric))]
  gaps <- do.call(cbind, lapply(x, function(v) matrix(is.na(v), nrow(x), max(1, nlevels(v)))))
  fit <- suppressWarnings(imputeFAMD(x, ..., threshold = 1e-16, maxiter = 300))
  list(cells = as.matrix(fit$tab.disj)[gaps],
       levels = unlist(lapply(names(Filter(is.factor, x)), function(name) {
         as.character(fit$completeObs[[name]][is.na(x[[name]])])
       })))
}
ozone <- table_of("ozone")
mixed <- list(ozone = memberships(ozone, ncp = 3), em = memberships(ozone, ncp = 2, method = "EM"),
              weighted = memberships(ozone, ncp = 2, row.w = rep(1:4, 28) / 280),
              votes = memberships(table_of("HouseVotes84")[1:60, 1:8], ncp = 2))

criterion <- function(...) {
  unname(estim_ncpPCA(tables$orange, ncp.max = 3, scale = FALSE, verbose = FALSE, ...)$criterion)
}

# Five versions of mtcars, standing for imputations.
versions <- lapply(1:5, function(k) transform(mtcars, wt = wt + 0.3 * sin(k * seq_along(wt))))
pooled <- function(fit) {
  p <- mice::pool(lapply(versions, fit))
  cbind(summary(p, conf.int = TRUE)[c("estimate", "std.error", "p.value", "df", "2.5 %")],
        p$pooled[c("riv", "lambda", "fmi")])
}

record(list(
  fixed_points = fixed_points, mixed = mixed,
  fitted = unname(settle(imputePCA, tables$orange, ncp = 2)$fittedX),
  gcv = criterion(method.cv = "gcv"), loo = criterion(method.cv = "loo", threshold = 1e-12),
  lm = unname(as.matrix(pooled(function(d) lm(mpg ~ wt + hp, d)))),
  glm = unname(as.matrix(pooled(function(d) glm(am ~ wt, binomial, d, epsilon = 1e-14))))
), "imputation")
