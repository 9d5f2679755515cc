#include "commands.h"

int main(int argc, char** argv) { return weft::cli::run_command(argc, argv); }
