#pragma once

#include <string_view>

namespace herdless::fleet {

// All that herdless does in Redis. Each call is one atomic step, on keys of one cluster slot.
// docs/fleet.md describes the keys. The first argument names the step.
constexpr std::string_view script = R"lua(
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

local entries, lease, waiting = KEYS[1], KEYS[2], KEYS[3]

-- A lease's value is its holder's token or, for a moment after it ends, `!` and how it ended.
function steps.claim(variant, token, life, vary, channel, unwanted, has_waited)
  drop_unless(entries, 'hash')
  local known_vary, id = unpack(call('HMGET', entries, 'vary', 'id:' .. variant))
  if known_vary and known_vary ~= vary then return {'vary', known_vary} end
  if id and id:match('^[1-9]%d*$') and #id < 20 and id ~= unwanted then
    local at, stamp, record = unpack(call('HMGET', entries, 'at:' .. variant, 'stamp:' .. variant, 'record:' .. variant))
    return {'entry', id, math.max(now() - (tonumber(at) or 0), 0), stamp or '', record or ''}
  end
  local holder = call('GET', lease)
  if holder == '!unshared' then return {'unshared'} end
  local ended = holder and holder:sub(1, 1) == '!'
  if ended and has_waited == '1' then return {'failed', holder:sub(2)} end
  if ended or not holder then
    call('SET', lease, token, 'PX', life)
    return {'granted'}
  end
  call('SADD', waiting, channel)
  call('PEXPIRE', waiting, 10000)
  return {'held', math.max(call('PTTL', lease), 0)}
end

function steps.renew(token, life)
  if call('GET', lease) ~= token then return {'lost'} end
  call('PEXPIRE', lease, life)
  return {'held'}
end

local function wake_waiters()
  for _, channel in ipairs(call('SMEMBERS', waiting)) do call('PUBLISH', channel, lease) end
  call('DEL', waiting)
end

function steps.release(variant, token, ending)
  if call('GET', lease) ~= token then return {'lost'} end
  call('DEL', lease)
  if ending ~= '' then call('SET', lease, '!' .. ending, 'PX', 1000) end
  if ending == 'unshared' then
    call('HDEL', entries, 'id:' .. variant, 'at:' .. variant, 'stamp:' .. variant, 'record:' .. variant)
  end
  wake_waiters()
  return {'released'}
end

function steps.publish(variant, token, vary, stamp, life, max_variants, record)
  if call('GET', lease) ~= token then return {'lost'} end
  if call('HGET', entries, 'vary') ~= vary or call('HLEN', entries) > 4 * max_variants + 1 then call('DEL', entries) end
  call('DEL', lease)
  call('HSET', entries, 'vary', vary, 'id:' .. variant, token, 'at:' .. variant, string.format('%d', now()),
       'stamp:' .. variant, stamp, 'record:' .. variant, record)
  if call('PTTL', entries) < tonumber(life) then call('PEXPIRE', entries, life) end
  wake_waiters()
  return {'published'}
end

local state, log = KEYS[1], KEYS[2]

-- A log that was lost, or that has gone back in time, starts again under a new epoch.
local function position(epoch, number, new_epoch)
  drop_unless(state, 'hash')
  drop_unless(log, 'list')
  local own_epoch, last = unpack(call('HMGET', state, 'epoch', 'last'))
  last = tonumber(last)
  if own_epoch and last and (own_epoch ~= epoch or last >= tonumber(number)) then return own_epoch, last end
  call('DEL', log)
  call('HSET', state, 'epoch', new_epoch, 'last', 0)
  return new_epoch, 0
end

function steps.read_log(epoch, number, new_epoch)
  local own_epoch, last = position(epoch, number, new_epoch)
  local missed = own_epoch == epoch and last - number or last
  return {own_epoch, last, now(), missed > 0 and call('LRANGE', log, -missed, -1) or {}}
end

-- Trimming comes first, since a script that has begun to write may go on when the server is full.
function steps.append_log(epoch, number, new_epoch, keep, channel, purge)
  local own_epoch = position(epoch, number, new_epoch)
  call('LTRIM', log, 1 - keep, -1)
  local item = string.format('%d ', now()) .. purge
  call('RPUSH', log, item)
  call('PUBLISH', channel, own_epoch .. ' ' .. call('HINCRBY', state, 'last', 1) .. ' ' .. item)
  return {'appended'}
end

return steps[ARGV[1]](unpack(ARGV, 2))
)lua";

}  // namespace herdless::fleet
