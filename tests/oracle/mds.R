source("tests/oracle/common.R")

arrests <- table_of("USArrests")
votes <- sapply(table_of("HouseVotes84")[-1], as.integer) - 1
numeric <- list(USArrests = arrests, mtcars = table_of("mtcars"), orange = table_of("orange"),
                HouseVotes84 = votes)
# The distances from a few rows, among them the voters with the most gaps, to a few more.
some <- function(d) {
  n <- attr(d, "Size")
  rows <- if (n == 435) c(1, 3, 108, 184, 249) else c(1, 3, n)
  columns <- unique(c(1:11, rows))
  list(rows = rows - 1, columns = columns - 1, values = unname(as.matrix(d)[rows, columns]),
       sum = sum(d, na.rm = TRUE), undefined = sum(is.na(d)))
}
methods <- c("euclidean", "manhattan", "maximum", "canberra", "binary", "minkowski")
distances <- lapply(numeric, function(x) sapply(methods, function(m) some(dist(x, m, p = 3)),
                                                simplify = FALSE))

cars <- transform(table_of("mtcars"), am = am == 1, vs = vs == 1, gear = factor(gear),
                  carb = factor(carb, levels = 1:8, ordered = TRUE))
mixed <- c(sapply(c("iris", "Heart", "ozone", "HouseVotes84"), table_of), list(mtcars = cars))
gower <- lapply(mixed, function(x) some(suppressWarnings(cluster::daisy(x, "gower"))))

maps <- list(
  eurodist = as.dist(table_of("eurodist")), UScitiesD = as.dist(table_of("UScitiesD")),
  USArrests = dist(arrests, "manhattan"), mtcars = dist(table_of("mtcars")),
  orange = dist(table_of("orange"))
)
classical <- lapply(maps, function(d) lapply(c(plain = FALSE, added = TRUE), function(add) {
  fit <- cmdscale(d, k = 3, eig = TRUE, add = add)
  list(points = unname(fit$points), eig = fit$eig, GOF = fit$GOF, ac = fit$ac)
}))

complete <- unique(na.omit(votes))
maps <- c(maps, list(
  iris = dist(unique(table_of("iris")[1:4])), HouseVotes84 = dist(complete, "manhattan"),
  ozone = cluster::daisy(na.omit(table_of("ozone")), "gower")
))
stress <- lapply(maps, function(d) list(
  isoMDS = sapply(1:3, function(k) MASS::isoMDS(d, k = k, trace = FALSE)$stress),
  sammon = sapply(1:3, function(k) MASS::sammon(d, k = k, trace = FALSE)$stress),
  monoMDS = 100 * vegan::monoMDS(d, cmdscale(d))$stress
))

halves <- list(USArrests = list(1:2, 3:4), mtcars = list(1:3, 5:7), iris = list(3:4, 1:3),
               housetasks = list(1:3, 3:4))
rotations <- sapply(names(halves), simplify = FALSE, function(name) {
  x <- head(table_of(name), 20)
  lapply(c(scaled = TRUE, rigid = FALSE), function(scale) {
    fit <- suppressWarnings(vegan::procrustes(x[halves[[name]][[1]]], x[halves[[name]][[2]]], scale))
    list(target = halves[[name]][[1]] - 1, x = halves[[name]][[2]] - 1, ss = fit$ss,
         scale = fit$scale, rotation = unname(fit$rotation), points = unname(fitted(fit)),
         translation = c(fit$translation), residuals = unname(residuals(fit)))
  })
})

clouds <- sapply(c("iris", "USArrests", "mtcars", "Hitters", "Heart", "Credit", "ozone"), function(name)
  as.matrix(na.omit(Filter(is.numeric, table_of(name)))))
curves <- lapply(clouds, function(x) {
  fit <- princurve::principal_curve(x)
  list(dist = fit$dist, lambda = unname(head(fit$lambda, 30)),
       scaled = princurve::principal_curve(scale(x))$dist,
       supple = princurve::principal_curve(scale(x), df = 8)$dist)
})

record(list(dist = distances, gower = gower, cmdscale = classical, stress = stress,
            procrustes = rotations, curve = curves), "mds")
