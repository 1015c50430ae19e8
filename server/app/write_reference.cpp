// Rewrites the files that are made from the table of settings. scripts/reference runs it.
#include <fstream>

#include "config/describe/reference.hpp"

int main() {
  for (const auto& [path, text] : herdless::config::reference_files(".")) {
    if (!(std::ofstream(path) << text << std::flush)) return 1;
  }
}
