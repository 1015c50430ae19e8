#pragma once

#include <string_view>

namespace herdless::fleet {

// The fleet's purge log in Redis.
constexpr std::string_view purge_steps = R"lua(
-- `purges` has each distinct purge once, under its latest number, and `names` finds it there. Earlier releases also
-- list their purges in `old_list`.
local state, old_list, purges, names = unpack(KEYS)
local most_purges = 50000

local function name_of(item) return item:match('^%S* 1 %S* (.*)$') or '' end

-- Whether the log still has the last purge that a node read. After a failover, its number may belong to another.
local function agrees(number, item, forgotten)
  if item == '' or number <= forgotten or call('EXISTS', purges, names) < 2 then return true end
  local same = call('ZRANGE', purges, number, number, 'BYSCORE')[1]
  if same then return same == item end
  return (tonumber(call('ZSCORE', purges, call('HGET', names, name_of(item)) or '')) or 0) > number
end

local function add(number, item)
  local earlier = call('HGET', names, name_of(item))
  if earlier then call('ZREM', purges, earlier) end
  call('HSET', names, name_of(item), item)
  call('ZADD', purges, number, item)
end

-- Appends the node's own purges, each given as its age and its text, and returns those after the node's position.
function steps.exchange_purges(node_epoch, node_number, node_item, new_epoch, channel, most, ...)
  for key, kind in pairs({[state] = 'hash', [old_list] = 'list', [purges] = 'zset', [names] = 'hash'}) do drop_unless(key, kind) end
  -- This removes nothing. A script that has begun to write may go on when the server is full.
  call('HDEL', names, 'none')
  local stored = call('HMGET', state, 'epoch', 'last', 'merged_epoch', 'merged', 'forgotten', 'forgotten_at')
  local epoch, last, merged = stored[1], tonumber(stored[2]), tonumber(stored[4]) or 0
  local forgotten, forgotten_at, number = tonumber(stored[5]) or 0, tonumber(stored[6]) or 0, tonumber(node_number)
  -- A log that was lost, or that has gone back in time, starts again under a new epoch.
  if not (epoch and last) or (epoch == node_epoch and (last < number or not agrees(number, node_item, forgotten))) then
    epoch, last = new_epoch, 0
  end
  if stored[3] ~= epoch or (call('ZCARD', purges) == 0 and merged > forgotten) then
    call('DEL', purges, names)
    merged, forgotten = 0, 0
  end
  -- The numbers that `purges` lacks were evicted, or were given by release 0.1.0.
  local listed = merged < last and call('LRANGE', old_list, merged - last, -1) or {}
  if merged < last - #listed then forgotten, forgotten_at = last - #listed, now() end
  for i, item in ipairs(listed) do add(last - #listed + i, item) end
  local own = {...}
  for i = 1, #own, 2 do
    local item = string.format('%d ', now() - own[i]) .. own[i + 1]
    last = last + 1
    add(last, item)
    call('PUBLISH', channel, epoch .. ' ' .. last .. ' ' .. item)
  end
  -- Release 0.2.0 would take a list with gaps for a failover, but does without one.
  if last ~= merged or stored[3] ~= epoch then call('DEL', old_list) end
  for _ = most_purges + 1, call('ZCARD', purges) do
    local item, its_number = unpack(call('ZPOPMIN', purges))
    call('HDEL', names, name_of(item))
    forgotten, forgotten_at = tonumber(its_number), math.max(forgotten_at, tonumber(item:match('^%d+')) or now())
  end
  call('HSET', state, 'epoch', epoch, 'last', last, 'merged_epoch', epoch, 'merged', last, 'forgotten', forgotten,
       'forgotten_at', string.format('%d', forgotten_at))
  local from = epoch == node_epoch and node_number or 0
  return {epoch, last, now(), forgotten, forgotten_at,
          call('ZRANGE', purges, '(' .. from, '+inf', 'BYSCORE', 'LIMIT', 0, most, 'WITHSCORES')}
end
)lua";

}  // namespace herdless::fleet
