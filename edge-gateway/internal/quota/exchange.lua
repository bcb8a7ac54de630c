-- Renews a gateway's lease, applies its changes and decides its requests. store.go describes the
-- keys and writes the arguments. Returns three numbers for each request, or nil, having applied
-- nothing, if the gateway must write its counts anew. Times are in microseconds.
local GRANTED, THROTTLED, REFUSED, UNDECIDED = 0, 1, 2, 3

local read = 0
local function text()
  read = read + 1
  return ARGV[read]
end
local function number()
  return tonumber(text())
end

local leases, held = KEYS[1], KEYS[2]
local gateway, lease_ms, serial = text(), number(), number()
local held_prefix, rate_prefix, last_words = text(), text(), number()
local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2]

redis.call('ZREMRANGEBYSCORE', leases, '-inf', now - lease_ms * 1000)
if not redis.call('ZSCORE', leases, gateway) or tonumber(redis.call('HGET', held, 'serial')) ~= serial - 1 then
  return nil
end
redis.call('HSET', held, 'serial', serial)
redis.call('PEXPIRE', held, lease_ms)
redis.call('ZADD', leases, now, gateway)
redis.call('PEXPIRE', leases, lease_ms)

local function add(key, units)
  if redis.call('HINCRBY', held, key, units) == 0 then
    redis.call('HDEL', held, key)
  end
end

local decide = {}

function decide.release(levels, units)
  for _, level in ipairs(levels) do
    add(level.key, units)
  end
  return GRANTED
end

local renewals -- Gateway, time, gateway, time...

-- Returns the units held under a key, and how many of them by gateways seen alive after a time.
local function sum(key, after)
  renewals = renewals or redis.call('ZRANGE', leases, 0, -1, 'WITHSCORES')
  local total, certain = 0, 0
  for i = 1, #renewals, 2 do
    local units = tonumber(redis.call('HGET', held_prefix .. renewals[i], key)) or 0
    total = total + units
    if renewals[i] == gateway or tonumber(renewals[i + 1]) > after then
      certain = certain + units
    end
  end
  return total, certain
end

function decide.acquire(levels, units, since)
  if since == 0 or since > now then
    since = now
  end
  local fits = true
  for _, level in ipairs(levels) do
    local total, certain = sum(level.key, since + last_words)
    local room = level.quota - tonumber(units)
    if certain > room then
      return REFUSED, total, level.quota
    end
    fits = fits and total <= room
  end
  if not fits then
    return UNDECIDED, since
  end
  for _, level in ipairs(levels) do
    add(level.key, units)
  end
  return GRANTED
end

-- A bucket records how many tokens it lacked, and when. It refills within a second.
function decide.spend(levels)
  local wait = 0
  for _, level in ipairs(levels) do
    if level.rate > 0 then
      local last = redis.call('HMGET', rate_prefix .. level.key, 'spent', 'at')
      local refilled = math.max(0, now - (tonumber(last[2]) or 0)) * level.rate / 1e6
      level.spent = math.max(0, math.min(tonumber(last[1]) or 0, level.rate) - refilled) + 1
      wait = math.max(wait, (level.spent - level.rate) / level.rate)
    end
  end
  if wait > 0 then
    return THROTTLED, math.ceil(wait * 1e6)
  end
  for _, level in ipairs(levels) do
    if level.spent then
      redis.call('HSET', rate_prefix .. level.key, 'spent', level.spent, 'at', now)
      redis.call('PEXPIRE', rate_prefix .. level.key, 1000)
    end
  end
  return GRANTED
end

for _ = 1, number() do
  add(text(), text())
end

local reply = {}
while read < #ARGV do
  local kind, units, since = text(), text(), number()
  local levels = {}
  for i = 1, number() do
    levels[i] = { key = text(), quota = number(), rate = number() }
  end
  local verdict, first, second = decide[kind](levels, units, since)
  table.insert(reply, verdict)
  table.insert(reply, first or 0)
  table.insert(reply, second or 0)
end
return reply
