# ranger's part of speed.py. Arguments: the folder of arrays, threads, trees, columns, categorical columns.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
numbers <- as.integer(arguments[-1])
threads <- numbers[1]

read_floats <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "numeric", file.size(path) / 4, size = 4)
}
read_table <- function(name) as.data.frame(matrix(read_floats(name), ncol = numbers[3], byrow = TRUE))
train <- read_table("train")
held <- read_table("held")
y <- factor(read_floats("y"))
for (column in numbers[-(1:3)] + 1) {
  train[[column]] <- factor(train[[column]])
  held[[column]] <- factor(held[[column]], levels(train[[column]]))
  held[[column]][is.na(held[[column]])] <- train[[column]][1]
}

seconds <- function(expression) system.time(expression)[["elapsed"]]
fit <- seconds(forest <- ranger::ranger(
  x = train, y = y, num.trees = numbers[2], probability = TRUE, num.threads = threads,
  respect.unordered.factors = "order", oob.error = FALSE, verbose = FALSE, seed = 1
))
score <- function(rows) predict(forest, rows, num.threads = threads, verbose = FALSE)$predictions[, 2]
batch <- seconds(scores <- score(held))
single <- seconds(for (row in 1:3) score(held[row, ])) / 3
writeBin(c(fit, batch, single, scores), file.path(folder, "result"))
