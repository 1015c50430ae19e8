#include "config/digest.hpp"

#include "http/text.hpp"

namespace herdless::config {

uint64_t digest_of(const Type& route) {
  std::string of_the_first_release;
  std::map<std::string, std::string> later;
  for_each_setting(route, [&](const std::string& path, const Setting& setting) {
    if (setting.type.keys || setting.sharing == Sharing::unaffected) return;
    if (setting.sharing == Sharing::undeclared)
      throw std::logic_error(path + " must say whether it affects sharing");
    std::string value = setting.canonical();
    if (setting.sharing == Sharing::affected_in_0_1) {
      of_the_first_release += value;
    } else if (value != setting.canonical_default) {
      later[path] = std::move(value);
    }
  });
  std::string all = std::move(of_the_first_release);
  for (const auto& [path, value] : later) append(all, '\n', path, '=', value);
  uint64_t digest = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : all) digest = (digest ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return digest;
}

}  // namespace herdless::config
