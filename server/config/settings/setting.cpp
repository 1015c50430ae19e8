#include "config/settings/setting.hpp"

#include "http/text/text.hpp"

namespace herdless::config {

Type Type::before(std::function<void()> prepare) const {
  Type extended = *this;
  extended.read = [inner = read, prepare = std::move(prepare)](const Value& v) { prepare(), inner(v); };
  return extended;
}

Type Type::then(Read finish) const {
  Type extended = *this;
  extended.read = [inner = read, finish = std::move(finish)](const Value& v) { inner(v), finish(v); };
  return extended;
}

void apply_defaults(const Type& section) {
  const Source source{"the table of settings", {}, {}};
  for (Setting& setting : *section.keys) {
    if (setting.is_repeat) continue;
    if (setting.initial.is_default()) {
      setting.type.read(Value(source, YAML::Load(setting.initial.yaml), std::string(setting.name), 0));
    } else if (setting.type.keys && !setting.type.is_list) {
      apply_defaults(setting.type);
    }
    if (setting.sharing == Sharing::affected) setting.canonical_default = setting.canonical();
  }
}

void for_each_setting(const Type& section,
                      const std::function<void(const std::string&, const Setting&)>& visit,
                      const std::string& prefix) {
  for (const Setting& setting : *section.keys) {
    if (setting.is_repeat) continue;
    const std::string path = concat(prefix, setting.name);
    visit(path, setting);
    if (setting.type.keys) for_each_setting(setting.type, visit, path + (setting.type.is_list ? "[]." : "."));
  }
}

}  // namespace herdless::config
