#include <cstdint>

#include "fuzz/targets.hpp"

// HERDLESS_FUZZ_TARGET names the target.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace herdless::fuzz;
  static const auto run = [] {
    const char* name = std::getenv("HERDLESS_FUZZ_TARGET");
    for (const Target& target : targets) {
      if (name != nullptr && target.name == name) return target.run;
    }
    require(false, "HERDLESS_FUZZ_TARGET names a target");
    return targets[0].run;
  }();
  run({reinterpret_cast<const char*>(data), size});
  return 0;
}
