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

-- One render that a purge has overtaken may go on beside the next, and no more.
function steps.give_way(token, life)
  if call('GET', lease) ~= token then return {'lost'} end
  if not call('SET', overtaken, token, 'NX', 'PX', life) then return {'held'} end
  call('DEL', lease)
  wake_waiters()
  return {'gave way'}
end

function steps.release(variant, token, ending, record)
  local held = key_held_by(token)
  if not held then return {'lost'} end
  call('DEL', held)
  if held == overtaken then return {'released'} end
  if ending == 'refused' then
    -- It may have been down to who asked, so another node leads. If that keeps happening, none waits its turn.
    if call('INCR', refused) >= 3 then call('SET', lease, '!unshared', 'PX', 1000) end
    call('PEXPIRE', refused, 10000)
  elseif ending ~= '' then
    call('SET', lease, '!' .. ending, 'PX', 1000)
    call('SET', notice, record, 'PX', 1000)
  end
  if ending == 'unshared' then
    call('HDEL', entries, 'id:' .. variant, 'at:' .. variant, 'stamp:' .. variant, 'record:' .. variant)
  end
  wake_waiters()
  return {'released'}
end

function steps.publish(variant, token, vary, stamp, life, max_variants, record)
  local held = key_held_by(token)
  if not held then return {'lost'} end
  local function number_in(text) return tonumber(text and text:match('%d+$')) or 0 end
  if held == overtaken and number_in(call('HGET', entries, 'stamp:' .. variant)) > number_in(stamp) then
    call('DEL', held)
    return {'superseded'}
  end
  if call('HGET', entries, 'vary') ~= vary or call('HLEN', entries) > 4 * max_variants + 1 then call('DEL', entries) end
  call('DEL', held, refused)
  call('HSET', entries, 'vary', vary, 'id:' .. variant, token, 'at:' .. variant, string.format('%d', now()),
       'stamp:' .. variant, stamp, 'record:' .. variant, record)
  if call('PTTL', entries) < tonumber(life) then call('PEXPIRE', entries, life) end
  wake_waiters()
  return {'published'}
end

-- `log` has the latest purges in order, which is all that release 0.1.0 reads and writes. `merged` has each
-- distinct purge once, under its latest number, and `names` finds it there.
local state, log, merged, names = unpack(KEYS)
local log_size, merged_size = 10000, 50000

-- A log that was lost, or that has gone back in time, starts again under a new epoch.
local function position(epoch, number, new_epoch)
  drop_unless(state, 'hash')
  local own_epoch, last = unpack(call('HMGET', state, 'epoch', 'last'))
  last = tonumber(last)
  if own_epoch and last and (own_epoch ~= epoch or last >= tonumber(number)) then return own_epoch, last end
  call('DEL', log)
  call('HSET', state, 'epoch', new_epoch, 'last', 0)
  return new_epoch, 0
end

local function name_of(item) return item:match('^%S* 1 %S* (.*)$') or '' end

local function merge(epoch, last)
  drop_unless(merged, 'zset')
  drop_unless(names, 'hash')
  local merged_epoch, done, forgotten, at = unpack(call('HMGET', state, 'merged_epoch', 'merged', 'forgotten', 'forgotten_at'))
  done, forgotten, at = tonumber(done) or 0, tonumber(forgotten) or 0, tonumber(at) or 0
  -- Counting them is a use, which keeps a server that evicts from taking them for idle.
  call('HLEN', names)
  if merged_epoch ~= epoch or (call('ZCARD', merged) == 0 and done > forgotten) then
    call('DEL', merged, names)
    done, forgotten = 0, 0
  elseif done == last then
    return forgotten, at
  end

  local function forget(number, item)
    forgotten, at = math.max(forgotten, number), math.max(at, tonumber(item and item:match('^%d+')) or now())
  end
  local items = done < last and call('LRANGE', log, done - last, -1) or {}
  if done < last - #items then
    -- One that was sent late has the time at which it was made, so the first alone would not do.
    for i = 1, math.max(math.min(#items, 200), 1) do forget(last - #items, items[i]) end
  end
  for i, item in ipairs(items) do
    local earlier = call('HGET', names, name_of(item))
    if earlier then call('ZREM', merged, earlier) end
    call('HSET', names, name_of(item), item)
    call('ZADD', merged, last - #items + i, item)
  end
  for _ = merged_size + 1, call('ZCARD', merged) do
    local item, number = unpack(call('ZPOPMIN', merged))
    call('HDEL', names, name_of(item))
    forget(tonumber(number), item)
  end
  call('HSET', state, 'merged_epoch', epoch, 'merged', last, 'forgotten', forgotten, 'forgotten_at', string.format('%d', at))
  return forgotten, at
end

-- Appends the node's own purges, each given as its age and its text, and reads on from where the node is.
function steps.exchange_purges(epoch, number, new_epoch, channel, most, ...)
  drop_unless(log, 'list')
  -- A write comes first, since a script that has begun to write may go on when the server is full.
  call('LTRIM', log, -log_size, -1)
  local own_epoch, last = position(epoch, number, new_epoch)
  local purges = {...}
  for i = 1, #purges, 2 do
    local item = string.format('%d ', now() - purges[i]) .. purges[i + 1]
    call('RPUSH', log, item)
    last = call('HINCRBY', state, 'last', 1)
    call('PUBLISH', channel, own_epoch .. ' ' .. last .. ' ' .. item)
  end
  local forgotten, at = merge(own_epoch, last)
  local from = own_epoch == epoch and number or 0
  return {own_epoch, last, now(), forgotten, at,
          call('ZRANGE', merged, '(' .. from, '+inf', 'BYSCORE', 'LIMIT', 0, most, 'WITHSCORES')}
end

return steps[ARGV[1]](unpack(ARGV, 2))
)lua";

}  // namespace herdless::fleet
