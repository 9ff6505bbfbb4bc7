# Random formulas, each recorded by its columns' products with one fixed vector.
source("tests/oracle/common.R")
set.seed(1)
n <- 90
data <- data.frame(x = round(rnorm(n), 2), z = round(runif(n, 1, 3), 2), f = sample(c("a", "b", "c"), n, TRUE),
                   g = sample(c("u", "v"), n, TRUE), b = runif(n) < 0.5, y = round(rnorm(n), 2))
atoms <- c("x", "z", "f", "g", "b", "log(z)", "I(x^2)", "poly(z, 2)", "f", "g")
grow <- function(depth) {
  if (depth == 0 || runif(1) < 0.15) return(sample(atoms, 1))
  operator <- sample(c("+", "+", "+", ":", ":", "*", "*", "/", "-", "%in%", "^"), 1)
  if (operator == "^") return(sprintf("(%s + %s)^%d", grow(depth - 1), grow(depth - 1), sample(2:3, 1)))
  sprintf(if (runif(1) < 0.5) "(%s %s %s)" else "%s %s %s", grow(depth - 1), operator, grow(depth - 1))
}
formulas <- unique(replicate(400, paste("y ~", grow(sample(1:3, 1)), sample(c("", "- 1"), 1, prob = c(3, 1)))))
# R drops g from (f - f) * g, which is not worth reproducing.
formulas <- formulas[!grepl("\\((\\w) - \\1\\)", formulas)]
products <- lapply(setNames(nm = formulas), function(text) {
  x <- model.matrix(as.formula(text), data)
  I(signif(drop(unname(data$y %*% x[, colnames(x) != "(Intercept)", drop = FALSE])), 11))
})
record(list(data = as.list(data), products = Filter(function(x) length(x) <= 40, products)), "generated")
