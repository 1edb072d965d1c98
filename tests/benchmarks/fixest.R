# Times fixest on a frame that panels.py wrote, and prints the seconds and the slopes' errors.
# Arguments: the file of doubles, its columns' names, the formula, and the column to cluster by.
suppressMessages(library(fixest))
arguments <- commandArgs(TRUE)
columns <- strsplit(arguments[2], ",")[[1]]
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
frame <- setNames(as.data.frame(matrix(values, ncol = length(columns))), columns)
for (name in grep("^[xy][0-9]*$", columns, value = TRUE, invert = TRUE)) {
  frame[[name]] <- as.integer(frame[[name]])
}
setFixest_nthreads(2)
setFixest_notes(FALSE)

seconds <- c()
while (length(seconds) < 8 && sum(seconds) < 5) {
  started <- Sys.time()
  table <- coeftable(feols(as.formula(arguments[3]), frame, cluster = arguments[4]))
  seconds <- c(seconds, as.numeric(Sys.time() - started, units = "secs"))
}
cat(format(c(median(if (length(seconds) > 1) seconds[-1] else seconds), table[, 2]), digits = 15))
