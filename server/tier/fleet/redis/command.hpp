#pragma once

#include <openssl/sha.h>

#include <boost/algorithm/hex.hpp>

#include "tier/fleet/redis/link.hpp"
#include "tier/fleet/redis/slots.hpp"

namespace herdless::fleet {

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

// Lua whose every call is one atomic step, on keys of one cluster slot. The first argument names the step.
struct Script {
  // `steps` defines functions in the table `steps`, and may use `call`, `now()` and `drop_unless()`.
  explicit Script(std::string_view steps)
      : text(concat(script_start, steps, "return steps[ARGV[1]](unpack(ARGV, 2))")) {
    std::array<unsigned char, SHA_DIGEST_LENGTH> bytes{};
    SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data());
    boost::algorithm::hex_lower(bytes, std::back_inserter(digest));
  }

  std::string text;
  std::string digest;  // Redis knows the script by this name.
};

// Large pages have a connection of their own, so that they hold up no lease and no purge.
enum class Lane { quick, bulk };

struct Command {
  // `script` must last for ever.
  static Command step(const Script& script, const Words& keys, const Words& arguments) {
    const std::string key_count = concat(keys.size());
    Words words{"EVALSHA", script.digest, key_count};
    for (const Words* more : {&keys, &arguments}) words.insert(words.end(), more->begin(), more->end());
    return {encode_command(words), slot_of(keys.front()), &script};
  }
  // The second word must be the key.
  static Command plain(const Words& words, Lane lane = Lane::quick) {
    return {encode_command(words), slot_of(words[1]), nullptr, lane};
  }

  std::string text;
  size_t slot = 0;
  const Script* script = nullptr;
  Lane lane = Lane::quick;
};

}  // namespace herdless::fleet
