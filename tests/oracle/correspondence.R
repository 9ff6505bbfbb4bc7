source("tests/oracle/common.R")
suppressMessages({ library(ca); library(FactoMineR) })

top <- function(x, rows = 12, columns = 3) {
  x <- as.matrix(x)
  unname(x[seq_len(min(rows, nrow(x))), seq_len(min(columns, ncol(x))), drop = FALSE])
}
points <- function(x, rows = 100) lapply(x[intersect(c("coord", "contrib", "cos2"), names(x))], top, rows)
factors <- function(x) { x[] <- lapply(x, factor); x }

two_way <- function(x) {
  x <- unclass(as.matrix(x))
  fit <- ca(x)
  other <- CA(x, graph = FALSE)
  test <- suppressWarnings(chisq.test(x))
  c(lapply(fit[c("sv", "rowmass", "colmass", "rowdist", "coldist", "rowinertia", "colinertia")], unname),
    list(rownames = rownames(x), colnames = colnames(x), rowcoord = top(fit$rowcoord, 100),
         colcoord = top(fit$colcoord, 100), rows = points(other$row), columns = points(other$col),
         chisq = unname(c(test$statistic, test$parameter, test$p.value))))
}

smoke <- table_of("smoke")
tasks <- table_of("housetasks")
hair <- table_of("HairEyeColor")
wg93 <- factors(table_of("wg93"))
pdf(NULL)
maps <- c("symmetric", "rowprincipal", "colprincipal", "symbiplot", "rowgab", "colgab", "rowgreen", "colgreen")
drawn <- sapply(maps, function(map) lapply(plot(ca(smoke), map = map), top), simplify = FALSE)
printed <- lapply(summary(ca(smoke))[c("rows", "columns")], function(x) top(x[-1], 100, 9))
extra <- ca(tasks, suprow = c(3, 12), supcol = 2)
other <- CA(tasks, row.sup = c(3, 12), col.sup = 2, graph = FALSE)

multiple <- function(x, weights = NULL) {
  fit <- MCA(x, graph = FALSE, row.w = weights)
  if (!is.null(weights)) x <- x[rep(seq_len(nrow(x)), weights), ]
  methods <- sapply(c("indicator", "Burt", "adjusted"), function(method) {
    m <- mjca(x, lambda = method)
    list(eig = m$sv^2, total = m$inertia.t, colcoord = top(m$colcoord, 100),
         principal = top(m$colpcoord, 100), cos2 = top(m$colcor, 100), mass = unname(m$colmass))
  }, simplify = FALSE)
  c(methods, list(rows = points(fit$ind, 12), columns = points(fit$var), eta2 = top(fit$var$eta2, 100)))
}

mixed <- function(x) {
  fit <- FAMD(x, ncp = 100, graph = FALSE)
  list(eig = unname(fit$eig[, 1]), rows = points(fit$ind, 12), numeric = points(fit$quanti.var),
       categories = points(fit$quali.var), variables = rownames(fit$var$coord),
       eta2 = top(fit$var$coord, 100))
}

record(list(
  ca = list(smoke = two_way(smoke), housetasks = two_way(tasks),
            HairEyeColor = two_way(xtabs(Freq ~ Hair + Eye, hair)),
            wg93 = two_way(table(wg93$A, wg93$edu))),
  maps = drawn, printed = printed,
  supplementary = list(rowcoord = top(extra$rowcoord, 100), colcoord = top(extra$colcoord, 100),
                       rowdist = extra$rowdist, coldist = extra$coldist,
                       rows = points(other$row.sup), columns = points(other$col.sup)),
  mca = list(wg93 = multiple(wg93[1:4]), HouseVotes84 = multiple(na.omit(table_of("HouseVotes84"))),
             mtcars = multiple(factors(table_of("mtcars")[c("cyl", "vs", "am", "gear", "carb")])),
             HairEyeColor = multiple(hair[1:3], hair$Freq)),
  famd = list(iris = mixed(table_of("iris")), Heart = mixed(na.omit(table_of("Heart"))),
              Credit = mixed(table_of("Credit")), ozone = mixed(na.omit(table_of("ozone"))))
), "correspondence")
