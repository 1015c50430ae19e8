#include <gtest/gtest.h>

#include "support/samples.hpp"

namespace herdless::test {

// A page is valid only under the digest that it was stored with. These are the ones that release 0.2.0 gave.
TEST(Digest, AnUnchangedFileKeepsItsPagesThoughTheBuiltInListsAndThePresetsHaveChanged) {
  const std::vector<std::tuple<const char*, const char*, uint64_t>> released{
      {"defaults: {cookies: {ignore_also: [theme]}}", "/a", 0x3a4bed2b538e5bd5},
      {"defaults: {cookies: {ignore: [theme]}}", "/a", 0x930d946101f49f7c},
      {"defaults: {headers: {credentials: [X-Shop]}}", "/a", 0x875660a97a130331},
      {"preset: django", "/static/a", 0x50e23187974bbe18},
      {"preset: django", "/a", 0x5babc5ceba377169},
      {"preset: laravel", "/build/assets/a", 0x6b7a9ab0a3d26573},
      {"preset: laravel", "/a", 0x3a148614b26ecb2d},
      {"preset: mediawiki", "/a/load.php", 0x086398e0441d14d3},
      {"preset: mediawiki", "/a/index.php", 0x086398e0441d14d3},
      {"preset: mediawiki", "/images/a", 0x3c6135287572343c},
      {"preset: mediawiki", "/resources/a", 0x07ab98e043805779},
      {"preset: mediawiki", "/a", 0x086398e0441d14d3},
      {"preset: nextjs", "/_next/static/a", 0x07ab98e043805779},
      {"preset: nextjs", "/a", 0x59ca80425e13882d},
      {"preset: rails", "/assets/a.css", 0x07ab98e043805779},
      {"preset: rails", "/a", 0x7df90d738dab8dac},
      {"preset: symfony", "/_fragment", 0x354152b29dd2a95c},
      {"preset: symfony", "/assets/a.css", 0xfa87635b70492ada},
      {"preset: symfony", "/a", 0x0a8a351447af9208},
      {"preset: wordpress", "/index.phpa", 0xc6f83789a5585945},
      {"preset: wordpress", "/a/wp-content/uploads/a", 0xc6f83789a5585945},
      {"preset: wordpress", "/a/wp-includes/a", 0xcb9a0d4243db676e},
      {"preset: wordpress", "/a", 0xc6f83789a5585945},
      {"preset: wordpress\ndefaults: {cookies: {ignore_also: [theme], key: [lang]}, headers: {credentials: "
       "[X-Shop]}}",
       "/index.phpa", 0x74304d523475a174},
      {"preset: wordpress\ndefaults: {cookies: {ignore_also: [theme], key: [lang]}, headers: {credentials: "
       "[X-Shop]}}",
       "/a/wp-content/uploads/a", 0x74304d523475a174},
      {"preset: wordpress\ndefaults: {cookies: {ignore_also: [theme], key: [lang]}, headers: {credentials: "
       "[X-Shop]}}",
       "/a/wp-includes/a", 0x404cbdd601e2270f},
      {"preset: wordpress\ndefaults: {cookies: {ignore_also: [theme], key: [lang]}, headers: {credentials: "
       "[X-Shop]}}",
       "/a", 0x74304d523475a174},
      {"preset: django\ndefaults: {cookies: {ignore: [theme]}}", "/static/a", 0x87b347f058cbb826},
      {"preset: django\ndefaults: {cookies: {ignore: [theme]}}", "/a", 0x9d3b1369fb76780f},
  };
  for (const auto& [file, path, digest] : released)
    EXPECT_EQ(config_with(file).routes.find("http", "a", path).rules, digest) << file << ' ' << path;
}

}  // namespace herdless::test
