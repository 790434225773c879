# Time the expressions in DIRECTORY/jobs.json. Each job's file holds its seconds, then its result.
# A job named "prepare" runs first and is not timed.
directory <- commandArgs(TRUE)[1]
quiet <- function(x) suppressWarnings(suppressMessages(x))
has_file <- function(name) file.exists(file.path(directory, name))
read <- function(name) read.csv(file.path(directory, name), stringsAsFactors = TRUE)
jobs <- jsonlite::read_json(file.path(directory, "jobs.json"))
if (has_file("covariates.csv")) x <- read("covariates.csv")
if (has_file("codes.csv")) {
  quiet(library(TraMineR))
  seqs <- quiet(seqdef(read("codes.csv")))
  sm <- quiet(seqsubm(seqs, "TRATE"))
  if (has_file("covariates.csv")) d <- quiet(seqdist(seqs, "LCS"))
}
if (!is.null(jobs$prepare)) invisible(quiet(eval(parse(text = jobs$prepare))))
for (name in setdiff(names(jobs), "prepare")) {
  times <- c()
  while (sum(times) < (if (length(times) < 3) 1 else 0.2)) {
    times <- c(times, system.time(result <- quiet(eval(parse(text = jobs[[name]]))))[["elapsed"]])
  }
  writeBin(c(min(times), as.numeric(result)), file.path(directory, paste0(name, ".bin")))
}
