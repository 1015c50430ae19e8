#include "tier/fleet/redis/script.hpp"

#include <openssl/sha.h>

#include "http/text/text.hpp"

namespace herdless::fleet {
namespace {

constexpr std::string_view script_start = R"lua(
local call = redis.call
local function now()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
local function drop_unless(key, kind)
  local found = call('TYPE', key).ok
  if found ~= kind and found ~= 'none' then call('DEL', key) end
end
local steps = {}
)lua";

}  // namespace

Script::Script(std::string_view steps)
    : text_(concat(script_start, steps, "return steps[ARGV[1]](unpack(ARGV, 2))")) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::array<unsigned char, SHA_DIGEST_LENGTH> bytes{};
  SHA1(reinterpret_cast<const unsigned char*>(text_.data()), text_.size(), bytes.data());
  for (const unsigned char byte : bytes) append(digest_, digits[byte >> 4U], digits[byte & 15U]);
}

std::string Script::command(const Words& keys, const Words& arguments) const {
  const std::string key_count = concat(keys.size());
  Words words{"EVALSHA", digest_, key_count};
  words.insert(words.end(), keys.begin(), keys.end());
  words.insert(words.end(), arguments.begin(), arguments.end());
  return encode_command(words);
}

}  // namespace herdless::fleet
