source("tests/oracle/common.R")
suppressMessages(library(pROC))

answers <- function(actual, score, curve = TRUE) {
  fit <- roc(actual, score, direction = "<", quiet = TRUE)
  best <- coords(fit, "best", best.method = "youden")
  out <- list(auc = as.numeric(auc(fit)), variance = var(fit, method = "delong"),
              ci = as.numeric(ci.auc(fit, method = "delong"))[-2],
              ci80 = as.numeric(ci.auc(fit, conf.level = 0.8, method = "delong"))[-2],
              youden = max(best$threshold))
  if (curve) out <- c(out, list(threshold = fit$thresholds[is.finite(fit$thresholds)],
                                sensitivity = fit$sensitivities, specificity = fit$specificities))
  out
}

default <- table_of("Default")
heart <- table_of("Heart")
record(list(
  balance = answers(default$default, default$balance, curve = FALSE),
  income = answers(default$default, default$income, curve = FALSE),
  Age = answers(heart$AHD, heart$Age),
  Ca = answers(heart$AHD, heart$Ca),
  small = answers(c(0, 0, 0, 1, 0, 1, 1), c(1, 2, 2, 3, 3, 4, 5))
), "roc")
