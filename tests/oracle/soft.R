source("tests/oracle/common.R")
suppressMessages(library(softImpute))

# The tests hide the same cells: those whose positions, from 1, this rule picks.
holed <- function(x, share) {
  x[(row(x) * 7919 + col(x) * 104729 + row(x)^2 * col(x) * 31) %% 101 < 101 * share] <- NA
  x
}
numbers <- function(name) scale(as.matrix(na.omit(Filter(is.numeric, table_of(name)))))

answers <- function(name, share, rank, lambda, columns = TRUE) {
  x <- holed(numbers(name)[, columns], share)
  objective <- function(fit) {
    sum((x - fit$u %*% (fit$d * t(fit$v)))^2, na.rm = TRUE) / 2 + lambda * sum(fit$d)
  }
  set.seed(1)
  tight <- softImpute(x, rank, lambda, type = "svd", thresh = 1e-20, maxit = 20000)
  usual <- sapply(c("als", "svd"), function(type) objective(softImpute(x, rank, lambda, type)))
  list(name = name, share = share, rank = rank, lambda = lambda, columns = ncol(x),
       objective = objective(tight), usual = min(usual), d = I(tight$d[tight$d > 0]),
       filled = head(complete(x, tight)[is.na(x)], 20))
}

record(list(
  answers("USArrests", 0.1, 1, 0),
  answers("USArrests", 0.2, 3, 2),
  answers("mtcars", 0.3, 10, 3),
  answers("Hitters", 0.5, 3, 1),
  answers("Hitters", 0.7, 15, 4),
  answers("NCI60", 0.8, 20, 9, 1:200),
  answers("NCI60", 0.6, 5, 3, 1:200)
), "soft")
