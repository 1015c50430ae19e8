#pragma once

#include <string_view>

namespace herdless::fleet {

// The fleet's log of purges.
constexpr std::string_view purge_steps = R"lua(
-- `log` has the latest purges in order, which is all that release 0.1.0 reads and writes. `merged` has each
-- distinct purge once, under its latest number, and `names` finds it there.
local state, log, merged, names = unpack(KEYS)
local log_size, merged_size = 10000, 50000

-- After a failover, numbers that were lost may have been given again.
local function agrees(last, number, id)
  if last < number then return false end
  local item = id ~= '' and call('LINDEX', log, number - last - 1)
  return not item or item:match('^%S* %S* (%S*)') == id
end

-- A log that was lost, or that has gone back in time, starts again under a new epoch.
local function position(epoch, number, id, new_epoch)
  drop_unless(state, 'hash')
  local own_epoch, last = unpack(call('HMGET', state, 'epoch', 'last'))
  last = tonumber(last)
  if own_epoch and last and (own_epoch ~= epoch or agrees(last, tonumber(number), id)) then return own_epoch, last end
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
function steps.exchange_purges(epoch, number, id, new_epoch, channel, most, ...)
  drop_unless(log, 'list')
  -- A write comes first, since a script that has begun to write may go on when the server is full.
  call('LTRIM', log, -log_size, -1)
  local own_epoch, last = position(epoch, number, id, new_epoch)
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
)lua";

}  // namespace herdless::fleet
