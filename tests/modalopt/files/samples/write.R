# Writes the samples in this folder, with made-up values in the shapes that RSDA, dataSDA, MAINT.Data and
# HistDAWass use. Run it here with `Rscript write.R`. It needs the package haven, and none of those four.

frame <- function(..., rows = NULL, class = "data.frame") {
  columns <- list(...)
  if (is.null(rows)) rows <- .set_row_names(NROW(columns[[1]]))
  structure(columns, row.names = rows, class = class)
}
symbolic <- function(kind, values) structure(values, class = c(paste0("symbolic_", kind), "vctrs_vctr"))
interval <- function(lower, upper) symbolic("interval", complex(real = lower, imaginary = upper))
tibble <- c("symbolic_tbl", "tbl_df", "tbl", "data.frame")
units <- c("ash", "elm")

setClass("distributionH", representation(x = "numeric", p = "numeric"))
setClass("MatH", representation(M = "matrix"))
setClass("IData", representation(MidP = "data.frame", LogR = "data.frame", ObsNames = "character",
                                 VarNames = "character"))
curve <- function(x = numeric(), p = numeric()) new("distributionH", x = x, p = p)
curves <- list(curve(c(0, 2, 6), c(0, 0.25, 1)), curve(c(1, 3), c(0.5, 1)), curve(c(4, 5), c(0, 1)), curve())

marked <- data.frame(
  "$C", c(41, 35), "$I", c(60, 55), c(80, 72), "$H", 2, c(0.25, 1), c(0.75, 0), "$S", 2, c(1, 1), c(0, 1),
  row.names = units
)
names(marked) <- c("$C", "age", "$I", "pulse", "pulse", "$H", "size", "[0 : 2]", "[2 : 6]", "$S", "soil", "clay", "sand")

tables <- list(
  symbolic = structure(concept = units, frame(
    class = tibble,
    height = interval(c(1, -3), c(2, -3)),
    size = symbolic("histogram", list(list(breaks = c(0, 2, 6), props = c(0.25, 0.75)),
                                      list(breaks = c(1, 3), props = 1))),
    zone = symbolic("set", list(factor("2", 1:3), factor(c("3", "1"), 1:3))),
    soil = symbolic("modal", list(list(var = c("1", "2"), prop = c(0.5, 0.5)), list(var = c("1", "2"), prop = 0:1)))
  )),
  lists = frame(
    rows = units,
    counted = list(hist(c(1, 3, 4, 5), c(0, 2, 6), plot = FALSE), hist(2, c(1, 3), plot = FALSE)),
    labelled = list(list(breaks = factor(c("[0.0 : 2.0]", "[2.0 : 6.0]")), probs = c(0.25, 0.75)), 2),
    ranges = list(list(min = 1, max = 2), list(min = 3, max = 5))
  ),
  texts = frame(
    rows = units,
    closed = c("{[0, 2), 0.25; [2, 6], 0.75}", "{[1, 3], 1}"),
    open = factor(c("{<2, 0.25; [2, 6), 0.75; >=6, 0}", "{[1, 3), 0.5; 3+, 0.5}")),
    pair = factor(c("1.50,2.50", "3.00,4.00")),
    fuel = c("{Gas, 0.3; Oil, 0.7}", "{Gas, 1}")
  ),
  pairs = frame(LB_x = c(1.5, 3), UB_x = c(2.5, 4), group = factor(c(20, 10))),
  sides = frame(team = c("a", "b"), x_l = c(1, 2), x_u = c(2, 6), volume_l = c(7, 8)),
  types = frame(
    town = c("K\u00f6ln", iconv("Malm\u00f6", "UTF-8", "latin1"), "NA"),
    rank = 3:1,
    day = as.Date(c("2024-02-29", NA, "1969-12-31")),
    noon = as.POSIXct(c("2024-07-01 12:00", NA, "2024-01-01 12:00"), tz = "Europe/Berlin"),
    wait = as.difftime(c(1, 2, 0.5), units = "mins"),
    open = c(TRUE, NA, FALSE),
    `label:code` = as.character(c(7L, NA, 9L)),
    range = cbind(min = c(1, 2, 3), max = c(4, 5, 6))
  ),
  gaps = frame(
    rows = c("a", "b", "c", "d", "e"),
    x = interval(c(1, NA, 1, 1, 1), c(2, NA, 2, 2, 2)),
    y = c(1L, 1L, NA, 1L, 1L),
    z = list(1, 1, 1, NULL, NA)
  ),
  subset = data.frame(x = c(0.5, 1.5, 2.5))[c(3, 1), , drop = FALSE],
  matrix = matrix(c(1, 2, 3, 4, 5, 6), 2, dimnames = list(units, c("x", "y", "z"))),
  bare = matrix(c(0.5, 2, 3, 4), 2),
  long = frame(unit = factor(c(7, 7, 9)), variable = rep("x", 3), lower = c(0, 2, 1), upper = c(2, 6, 3),
               weight = c(1, 3, 1)),
  math = new("MatH", M = matrix(curves, 2, dimnames = list(units, c("x", "y")))),
  idata = new("IData", MidP = data.frame(a = c(1.5, 4), b = c(0, 7)),
              LogR = data.frame(a = log(c(1, 2)), b = log(c(4, 0))), ObsNames = units, VarNames = c("x", "y")),
  old = structure(list(sym.var.types = c("$C", "$I", "$H", "$S"), meta = marked, data = marked[2]),
                  class = "sym.data.table"),
  reversed = frame(rows = units, x = interval(c(1, 5), c(2, 4))),
  uneven = frame(rows = units, x = list(1, list(breaks = 1:3, props = 1))),
  vectors = frame(rows = units, x = list(c(1, 2), c(3, 4)))
)
saveRDS(tables, "tables.rds", compress = "xz")

survey <- data.frame(school = factor(c(10, 10, 20, 20, 20)), score = c(1, 3, 5, NA, 9))
survey$pay <- haven::labelled_spss(c(2, 99, 4, -1, 8), c(Top = 8), na_values = 99, na_range = c(-9, -1))
note <- "not a table"
save(survey, note, file = "workspace.rds", version = 2)  # An .RData file in all but its suffix.
saveRDS(1:4e7, "sequence.rds")
suppressWarnings(haven::write_sas(data.frame(town = c("Umea", "Lund"), x_min = c(0, NA), x_max = c(2.5, 3)), "towns.sas7bdat"))
