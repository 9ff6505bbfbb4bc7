source("tests/oracle/common.R")
suppressMessages(library(FactoMineR))

plain <- function(x) unname(unclass(as.matrix(x)))

# The first four rows are supplementary, and so are the columns `numbers` and `factor`.
reading <- function(x, active, numbers, factor, scale, weighted) {
  x <- x[c(active, numbers, factor)]
  x[[factor]] <- factor(x[[factor]])
  k <- length(active)
  w <- if (weighted) 1 + seq_len(nrow(x) - 4) %% 3
  fit <- PCA(x, scale.unit = scale, ncp = 3, ind.sup = 1:4, quanti.sup = k + seq_along(numbers),
             quali.sup = ncol(x), row.w = w, graph = FALSE)
  list(active = active, numbers = I(numbers), factor = factor, scale = scale, weighted = weighted,
       eig = unname(fit$eig[, 1]), var = lapply(fit$var[c("cor", "cos2", "contrib")], plain),
       ind = lapply(fit$ind[c("coord", "cos2", "contrib")], function(m) plain(m[1:10, ])),
       ind_sup = lapply(fit$ind.sup[c("coord", "cos2")], plain),
       quanti = lapply(fit$quanti.sup[c("coord", "cor", "cos2")], plain),
       quali = lapply(fit$quali.sup[c("coord", "cos2", "v.test", "eta2")], plain))
}

rotations <- function(x, scale, k) {
  fit <- prcomp(x, scale. = scale)
  scaled <- fit$rotation[, 1:k] %*% diag(fit$sdev[1:k])
  # varimax stops when its criterion stalls, so start it again from its answer until it is still.
  simple <- scaled
  for (i in 1:300) simple <- plain(varimax(simple, eps = 1e-15)$loadings)
  list(columns = colnames(x), scale = scale, k = k, varimax = simple,
       promax = plain(promax(simple)$loadings))
}

cars <- table_of("mtcars")
iris <- table_of("iris")
hitters <- na.omit(table_of("Hitters"))
engine <- c("disp", "hp", "drat", "wt", "carb")
survey <- table_of("wg93")[c("A", "B", "C", "D", "edu", "age")]
survey[1:5] <- lapply(survey[1:5], factor)
multiple <- MCA(survey, ncp = 3, quali.sup = 5, quanti.sup = 6, graph = FALSE)

record(list(
  pca = list(
    "mtcars scaled" = reading(cars, engine, c("mpg", "qsec"), "cyl", TRUE, FALSE),
    "mtcars weighted" = reading(cars, engine, c("mpg", "qsec"), "cyl", TRUE, TRUE),
    "iris unscaled" = reading(iris, names(iris)[1:3], "Petal.Width", "Species", FALSE, FALSE),
    "Hitters weighted" = reading(hitters, names(hitters)[1:8], "Salary", "League", FALSE, TRUE)
  ),
  mca = list(rows = plain(multiple$ind$coord[1:10, ]), quanti = plain(multiple$quanti.sup$coord),
             quali = lapply(multiple$quali.sup[c("coord", "v.test", "eta2")], plain)),
  rotations = list(
    "USArrests 2" = rotations(table_of("USArrests"), TRUE, 2),
    "mtcars 3" = rotations(cars, TRUE, 3),
    "mtcars 6" = rotations(cars, TRUE, 6),
    "iris 3" = rotations(iris[1:4], FALSE, 3),
    "Hitters 5" = rotations(hitters[sapply(hitters, is.numeric)], TRUE, 5)
  )
), "reading")
