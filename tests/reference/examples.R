# Writes R's own example data, which this repository does not hold, into a folder.
# Rscript examples.R FOLDER
write_examples <- function(folder) {
  packages <- c(
    sleepstudy = "lme4", Penicillin = "lme4", Pastes = "lme4", cake = "lme4", cbpp = "lme4",
    grouseticks = "lme4", Machines = "nlme", Orthodont = "nlme", Salamanders = "glmmTMB",
    Owls = "glmmTMB", wine = "ordinal", soup = "ordinal"
  )
  for (name in names(packages)) {
    data(list = name, package = packages[[name]], envir = environment())
    write.csv(get(name), file.path(folder, paste0(name, ".csv")), row.names = FALSE, na = "")
  }
}

if (sys.nframe() == 0) write_examples(commandArgs(trailingOnly = TRUE)[1])
