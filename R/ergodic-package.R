#' @keywords internal
#' @useDynLib ergodic, .registration = TRUE
"_PACKAGE"
