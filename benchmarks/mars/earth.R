# earth's part of against_earth.py. Arguments: "export" or "fit", and a folder.
suppressMessages(library(earth))
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[2])

if (arguments[1] == "export") {
  data(ozone1)
  tables <- list(ozone = ozone1, boston = MASS::Boston, diamonds = ggplot2::diamonds, quakes = quakes)
  for (name in names(tables)) write.csv(tables[[name]], paste0(name, ".csv"), row.names = FALSE)
  quit()
}

read_numbers <- function(path) readBin(path, "numeric", file.size(path) / 8)
job <- read_numbers("job")
degree <- job[1]; is_classes <- job[2]; n_timings <- job[3]; n_splits <- job[4]
X <- matrix(read_numbers("X"), ncol = job[5], byrow = TRUE)
y <- read_numbers("y")
if (length(job) > 5) {
  X <- setNames(as.data.frame(X), paste0("x", seq_len(ncol(X)), "_"))
  for (column in job[-(1:5)] + 1) X[[column]] <- factor(X[[column]])
}
for (split in seq_len(n_splits) - 1) {
  train <- read_numbers(paste0("train", split)) + 1
  held <- read_numbers(paste0("held", split)) + 1
  rows <- X[train, ]
  link <- if (is_classes) list(family = binomial)
  used <- system.time(for (timing in seq_len(n_timings)) {
    model <- suppressWarnings(earth(rows, y[train], degree = degree, glm = link))
  })
  seconds <- (used[["user.self"]] + used[["sys.self"]]) / n_timings
  writeBin(c(seconds, predict(model, X[held, ], type = "response")), paste0("result", split))
}
