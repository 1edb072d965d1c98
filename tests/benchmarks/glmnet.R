# Times cv.glmnet on a matrix that penalized.py wrote, and prints the seconds.
# Arguments: the file of doubles, whose last column is the response, and its number of columns.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
values <- matrix(values, ncol = as.integer(arguments[2]))
x <- values[, -ncol(values)]
y <- values[, ncol(values)]

seconds <- c()
while (length(seconds) < 8 && sum(seconds) < 5) {
  started <- Sys.time()
  cv.glmnet(x, y, nfolds = 10)
  seconds <- c(seconds, as.numeric(Sys.time() - started, units = "secs"))
}
cat(median(if (length(seconds) > 1) seconds[-1] else seconds))
