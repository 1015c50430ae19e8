#include "http/text/hash.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <random>

namespace herdless::http {
namespace {

// The key is a whole XXH3 secret and not a seed, since there are inputs that collide under every seed.
using HashKey = std::array<uint32_t, 48>;

template <typename Source>
HashKey hash_key_from(Source source) {
  HashKey key;
  std::ranges::generate(key, std::ref(source));
  return key;
}

HashKey& hash_key() {
  static HashKey key = hash_key_from(std::mt19937(1));
  return key;
}

}  // namespace

size_t keyed_hash(std::string_view text) {
  return XXH3_64bits_withSecret(text.data(), text.size(), hash_key().data(), sizeof(HashKey));
}

void choose_hash_key() {
  hash_key() = hash_key_from(std::random_device());
}

}  // namespace herdless::http
