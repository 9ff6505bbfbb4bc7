# Shared by the scripts here, which record R's answers so that the tests need no R.
# Run each from the project's root: Rscript tests/oracle/pca.R

table_of <- function(name) {
  catalogue <- read.csv("data/catalogue.csv", row.names = 1)
  x <- read.csv(file.path("data", catalogue[name, "file"]), stringsAsFactors = TRUE,
                na.strings = "", check.names = FALSE)
  if (catalogue[name, "labelled"] == "True") {
    rownames(x) <- make.unique(as.character(x[[1]]))
    x <- x[-1]
  }
  x
}

record <- function(values, name) {
  jsonlite::write_json(values, file.path("tests/oracle", paste0(name, ".json")),
                       digits = I(14), auto_unbox = TRUE, na = "null", null = "null")
}
