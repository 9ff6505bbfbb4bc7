source("tests/oracle/common.R")
library(splines)
cars <- table_of("mtcars")
cars$f <- factor(cars$cyl)
cars$g <- factor(cars$gear)
cars$o <- ordered(cars$gear)
cars$b <- cars$am == 1
formulas <- c(
  "mpg ~ wt * hp", "mpg ~ (wt + hp + qsec)^2", "mpg ~ (wt + f + b)^3", "mpg ~ hp:wt + wt",
  "mpg ~ f * g", "mpg ~ f:g", "mpg ~ f + f:g", "mpg ~ f / wt", "mpg ~ wt %in% f", "mpg ~ f:wt",
  "mpg ~ wt + f - 1", "mpg ~ 0 + f + g", "mpg ~ 0 + wt + b", "mpg ~ f * wt - f", "mpg ~ o",
  "mpg ~ o * wt", "mpg ~ (f + g) / (wt + hp)", "mpg ~ wt^2", "mpg ~ wt + mpg",
  "mpg ~ I(carb^2) + I(-wt^2) + I(hp %% 7) + I(hp %/% 7)", "mpg ~ I(hp >= 110)",
  "mpg ~ I(hp > 100 & wt < 3 | !b)", "mpg ~ I((hp - 110) * (hp >= 110)) + pmax(wt - 3, 0)",
  "mpg ~ I((hp > 100) + (wt > 3))", "mpg ~ I(cyl %in% c(4, 6))", "mpg ~ ifelse(am == 1, wt, -wt)",
  "mpg ~ log(hp) + sqrt(wt) + exp(drat) + log(disp, 2)", "mpg ~ poly(wt, 3)",
  "mpg ~ poly(wt, 2, raw = TRUE):f", "mpg ~ bs(hp, df = 6)", "mpg ~ bs(hp, knots = c(100, 200), degree = 2)",
  "mpg ~ bs(carb, df = 8)", "mpg ~ ns(hp, df = 4)", "mpg ~ scale(hp) + scale(wt, scale = FALSE)",
  "mpg ~ factor(carb)", "mpg ~ factor(gear, levels = c(5, 3, 4))", 'mpg ~ relevel(f, "8")',
  "mpg ~ cut(hp, c(0, 100, 200, 900))"
)
new <- cars[c(1, 5, 18, 31), ]
new$hp <- c(20, 175, 66, 500)
record(lapply(setNames(nm = formulas), function(text) {
  frame <- suppressWarnings(model.frame(as.formula(text), cars))
  drop <- function(x) unname(x[, colnames(x) != "(Intercept)", drop = FALSE])
  fresh <- suppressWarnings(
    model.frame(terms(frame), new, xlev = .getXlevels(terms(frame), frame)[c("factor(carb)", "f", "g", "o")[
      c("factor(carb)", "f", "g", "o") %in% names(frame)]]))
  list(x = drop(suppressWarnings(model.matrix(terms(frame), frame)))[1:20, , drop = FALSE],
       new = drop(model.matrix(terms(frame), fresh)))
}), "design")
