# Write the R files that the tests read. Run from the repository root:
#   Rscript tests/io/make_files.R
panel <- data.frame(
  id = 1:3,
  day = as.Date(c("2020-01-31", "1965-06-01", NA)),
  moment = as.POSIXct("2020-02-01 00:30", tz = "Asia/Tokyo"),
  t1 = factor(c("work", "school", NA), c("work", "school"))
)
panel$t2 <- structure(c(1, 9, 2), labels = c(school = 1, work = 2), na_values = 9,
                      class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"))
panel$t3 <- c("\u00e9", NA, "work")
class(panel) <- c("tbl_df", "tbl", "data.frame")
other <- data.frame(x = 1)
saveRDS(panel, "tests/io/panel.rds")
save(panel, other, file = "tests/io/two_tables.rda")

# The remaining objects need the packages bit64, haven and TraMineR.
with_columns <- function(...) {
  table <- data.frame(id = 1:3)
  columns <- list(...)
  for (name in names(columns)) table[[name]] <- columns[[name]]
  table
}
midnights <- c("2020-01-01", "2020-07-01", NA)
utc_midnights <- as.POSIXct(midnights, tz = "UTC")
times <- with_columns(
  berlin = as.POSIXct(midnights, tz = "Europe/Berlin"),
  empty_zone = structure(utc_midnights, tzone = ""),
  no_zone = structure(utc_midnights, tzone = NULL),
  unknown_zone = structure(utc_midnights, tzone = "Nowhere"),
  components = as.POSIXlt(c("1965-06-01 23:30:15", "2020-07-01 00:00:00", NA), tz = "Asia/Tokyo"),
  integer_date = structure(c(0L, 365L, NA), class = c("IDate", "Date")),
  infinite_date = structure(c(0, Inf, -Inf), class = "Date"),
  distant_date = structure(c(2932896, 1e9, NA), class = "Date"),
  infinite_time = .POSIXct(c(0, Inf, 1e18), "Asia/Tokyo"),
  month = structure(c(2020, 2020 + 11 / 12, NA), class = "yearmon"),
  duration = as.difftime(c(1.5, 2, NA), units = "weeks"),
  clock = structure(c(0, 3661, NA), units = "secs", class = c("hms", "difftime"))
)
vectors <- with_columns(
  large = bit64::as.integer64(c("9007199254740993", "-1", "4294967297")),
  large_with_na = bit64::as.integer64(c("9223372036854775807", NA, "-2")),
  logical = c(TRUE, NA, FALSE),
  level = factor(c("high", NA, "low"), c("low", "mid", "high"), ordered = TRUE),
  na_level = addNA(factor(c("a", NA, "b"))),
  deferred = as.character(c(1L, NA, 3L)),
  deferred_double = as.character(c(1.5, NA, 100000)),
  latin1 = iconv(c("Sch\u00fcler", "a", NA), "UTF-8", "latin1"),
  unmarked = c("Sch\xfcler", "a", ""),
  labelled_text = haven::labelled(c("m", "f", NA), c(Male = "m", Female = "f")),
  labelled_integer = haven::labelled(c(2L, NA, 1L), c(no = 1L, yes = 2L)),
  labelled_tagged = haven::labelled(
    c(1, haven::tagged_na("a"), 1), c(yes = 1, refused = haven::tagged_na("a"))
  ),
  labelled_range = haven::labelled_spss(c(1, -9, 1), c(yes = 1), na_range = c(-Inf, -1)),
  labelled_text_missing = haven::labelled_spss(c("y", "?", "y"), c(yes = "y"), na_values = "?"),
  without_labels = haven::labelled(c(1, 2, 3), label = "A variable label")
)
containers <- with_columns(
  scaled = scale(c(10, 20, 30)),
  matrix = cbind(a = 1:3, b = 4:6),
  text_matrix = matrix(letters[1:6], 3),
  nested = data.frame(x = 7:9, day = as.Date("2020-01-01")),
  scalars = list(1, NULL, 3),
  ragged = list(1:2, "a", NULL),
  functions = list(sum, sum, sum),
  complex = c(1i, 2i, 3i),
  bytes = as.raw(1:3)
)
duplicates <- data.frame(x = 1:2, x = 3:4, check.names = FALSE, row.names = c("p", "q"))
cells <- data.frame(
  t1 = c("W", NA, "S", "S"), t2 = c(NA, "S", "S", NA), t3 = c("S", "W", NA, NA),
  row.names = c("p1", "p2", "p3", "p4")
)
weighted <- TraMineR::seqdef(
  cells, alphabet = c("W", "S", "U"), labels = c("Work", "School", "Unemployed"),
  cpal = c("#11223380", "grey50", "darkolivegreen3"), weights = c(0.5, 1, 2.5, 4)
)
trailing_missing <- TraMineR::seqdef(cells, right = NA, nr = "?")
trailing_missing[4, 3] <- "%"
unrelated_function <- function(x) x
save(
  times, vectors, containers, duplicates, weighted, trailing_missing, unrelated_function,
  file = "tests/io/column_classes.rda", compress = "xz"
)
