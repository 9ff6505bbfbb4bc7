source("tests/oracle/common.R")
cases <- list(
  USArrests = "~ .", iris = "~ . - Species", mtcars = "~ log(hp) + wt * qsec + drat",
  Hitters = "~ . - League - Division - NewLeague", Heart = "~ . - ChestPain - Thal - AHD",
  ozone = "~ . - vent - pluie", NCI60 = "~ .", Khan = "~ . - tumour - set"
)
corner <- function(x) unname(unclass(x)[1:min(nrow(x), 10), 1:min(ncol(x), 12)])
record(lapply(setNames(nm = names(cases)), function(name) {
  data <- table_of(name)
  x <- if (name == "mtcars") model.matrix(as.formula(cases[[name]]), data)[, -1] else
    na.omit(data[sapply(data, is.numeric) & names(data) != "tumour"])
  keep <- function(fit, loadings, scores) list(sdev = unname(fit$sdev), loadings = corner(loadings), scores = corner(scores))
  by_prcomp <- function(...) { fit <- prcomp(x, ...); keep(fit, fit$rotation, fit$x) }
  by_princomp <- function(...) if (nrow(x) > ncol(x)) { fit <- princomp(x, ...); keep(fit, fit$loadings, fit$scores) }
  list(formula = cases[[name]], plain = by_prcomp(), scaled = by_prcomp(scale. = TRUE),
       uncentred = by_prcomp(center = FALSE, scale. = TRUE), cov = by_princomp(), cor = by_princomp(cor = TRUE))
}), "pca")
