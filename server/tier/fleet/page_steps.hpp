#pragma once

#include <string_view>

namespace herdless::fleet {

// The leases and entries of one URL. docs/architecture.md describes the keys.
constexpr std::string_view page_steps = R"lua(
local entries, lease, waiting, overtaken, refused, notice = unpack(KEYS)

-- A lease's value is its holder's token or, for a moment after it ends, `!` and how it ended.
function steps.claim(variant, token, life, vary, channel, unwanted, has_waited, former_variant)
  drop_unless(entries, 'hash')
  local known_vary, id = unpack(call('HMGET', entries, 'vary', 'id:' .. variant))
  if known_vary and known_vary ~= vary then return {'vary', known_vary} end
  if not id and former_variant ~= variant then
    variant = former_variant
    id = call('HGET', entries, 'id:' .. variant)
  end
  if id and id:match('^[1-9]%d*$') and #id < 20 and id ~= unwanted then
    local at, stamp, record = unpack(call('HMGET', entries, 'at:' .. variant, 'stamp:' .. variant, 'record:' .. variant))
    return {'entry', id, math.max(now() - (tonumber(at) or 0), 0), stamp or '', record or ''}
  end
  local holder = call('GET', lease)
  if holder == '!unshared' then return {'unshared'} end
  local ended = holder and holder:sub(1, 1) == '!'
  if ended and has_waited == '1' then return {'failed', holder:sub(2), call('GET', notice) or ''} end
  if ended or not holder then
    call('SET', lease, token, 'PX', life)
    return {'granted'}
  end
  call('SADD', waiting, channel)
  call('PEXPIRE', waiting, 10000)
  return {'held', math.max(call('PTTL', lease), 0)}
end

local function key_held_by(token)
  if call('GET', lease) == token then return lease end
  if call('GET', overtaken) == token then return overtaken end
end

function steps.renew(token, life)
  local held = key_held_by(token)
  if not held then return {'lost'} end
  call('PEXPIRE', held, life)
  return {'held'}
end

local function wake_waiters()
  for _, channel in ipairs(call('SMEMBERS', waiting)) do call('PUBLISH', channel, lease) end
  call('DEL', waiting)
end

-- At most one render that a purge has overtaken may run beside the next render.
function steps.give_way(token, life)
  if call('GET', lease) ~= token then return {'lost'} end
  if not call('SET', overtaken, token, 'NX', 'PX', life) then return {'held'} end
  call('DEL', lease)
  wake_waiters()
  return {'gave way'}
end

-- Returns the entry's id if its record is in a list of parts, which the node then deletes.
local function id_in_parts(variant)
  local is_short = call('HSTRLEN', entries, 'record:' .. variant) < 32
  return is_short and call('HGET', entries, 'id:' .. variant) or ''
end

function steps.release(variant, token, ending, record)
  local held = key_held_by(token)
  if not held then return {'lost'} end
  call('DEL', held)
  if held == overtaken then return {'released'} end
  if ending == 'refused' then
    -- The refusal may be about who asked, so another node tries. After three refusals, all nodes fetch at once.
    if call('INCR', refused) >= 3 then call('SET', lease, '!unshared', 'PX', 1000) end
    call('PEXPIRE', refused, 10000)
  elseif ending ~= '' then
    call('SET', lease, '!' .. ending, 'PX', 1000)
    call('SET', notice, record, 'PX', 1000)
  end
  local removed = ''
  if ending == 'unshared' then
    removed = id_in_parts(variant)
    call('HDEL', entries, 'id:' .. variant, 'at:' .. variant, 'stamp:' .. variant, 'record:' .. variant)
  end
  wake_waiters()
  return {'released', removed}
end

-- Copies for unknown headers have a digest in their variant. Their number has no limit, so they never push out the others.
local function is_for_headers(variant) return variant:find('=' .. ('%x'):rep(32) .. ' ') end

local function remove_oldest_for_headers()
  local oldest, oldest_at
  for _, field in ipairs(call('HKEYS', entries)) do
    local at = field:sub(1, 3) == 'at:' and is_for_headers(field) and tonumber(call('HGET', entries, field))
    if at and (not oldest or at < oldest_at) then oldest, oldest_at = field:sub(4), at end
  end
  if oldest then call('HDEL', entries, 'id:' .. oldest, 'at:' .. oldest, 'stamp:' .. oldest, 'record:' .. oldest) end
  return oldest
end

function steps.publish(variant, token, vary, stamp, life, max_variants, record)
  local held = key_held_by(token)
  if not held then return {'lost'} end
  local function number_in(text) return tonumber(text and text:match('%d+$')) or 0 end
  if held == overtaken and number_in(call('HGET', entries, 'stamp:' .. variant)) > number_in(stamp) then
    call('DEL', held)
    return {'superseded'}
  end
  if call('HLEN', entries) > 4 * (max_variants - 1) and call('HEXISTS', entries, 'id:' .. variant) == 0 and
     not remove_oldest_for_headers() and is_for_headers(variant) then
    call('DEL', held)
    wake_waiters()
    return {'full'}
  end
  local replaced = id_in_parts(variant)
  if call('HGET', entries, 'vary') ~= vary or call('HLEN', entries) > 4 * max_variants + 1 then call('DEL', entries) end
  call('DEL', held, refused)
  call('HSET', entries, 'vary', vary, 'id:' .. variant, token, 'at:' .. variant, string.format('%d', now()),
       'stamp:' .. variant, stamp, 'record:' .. variant, record)
  if call('PTTL', entries) < tonumber(life) then call('PEXPIRE', entries, life) end
  wake_waiters()
  return {'published', replaced}
end
)lua";

}  // namespace herdless::fleet
