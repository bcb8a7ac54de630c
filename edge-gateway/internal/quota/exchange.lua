-- Renews a gateway's lease, applies its changes and claims, and decides its requests. store.go
-- describes the keys and writes the arguments. Returns three numbers for each request, and then the
-- ids of the gateway's claims that have lost their names. Or it returns nil, having applied nothing,
-- if the gateway must write its counts anew. Times are in microseconds.
local GRANTED, THROTTLED, REFUSED, UNDECIDED = 0, 1, 2, 3

local read = 0
local function text()
  read = read + 1
  return ARGV[read]
end
local function number()
  return tonumber(text())
end
local function flag()
  return text() == '1'
end
local function read_levels()
  local levels = {}
  for i = 1, number() do
    levels[i] = { key = text(), quota = number(), rate = number() }
  end
  return levels
end

local leases, held = KEYS[1], KEYS[2]
local gateway, lease_ms, serial = text(), number(), number()
local held_prefix, rate_prefix, last_words = text(), text(), number()
local replaced_prefix, holder_field, units_field = text(), text(), text()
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

local function add(hash, key, units)
  if redis.call('HINCRBY', hash, key, units) == 0 then
    redis.call('HDEL', hash, key)
  end
end

local function add_to_levels(hash, levels, units)
  for _, level in ipairs(levels) do
    add(hash, level.key, units)
  end
end

local renewals = redis.call('ZRANGE', leases, 0, -1, 'WITHSCORES') -- Gateway, time, gateway, time...

local replaced = {} -- By id.
for _, id in ipairs(redis.call('SMEMBERS', replaced_prefix .. gateway)) do
  replaced[id] = true
end
redis.call('UNLINK', replaced_prefix .. gateway)

local function parse_holder(value)
  local id, client, age, started = string.match(value or '', '(%S+) (%S+) (%S+) (%S+)')
  return id and { id = id, client = client, age = tonumber(age), started = tonumber(started) }
end

local function holder(hash, name)
  return parse_holder(redis.call('HGET', hash, holder_field .. name))
end

local function holds(name, id)
  local own = holder(held, name)
  return own and own.id == id
end

-- The rule of rank.beats in claim.go.
local function beats(claim, first, rival)
  if claim.client == rival.client then
    return claim.age >= rival.age
  end
  return first or claim.started >= rival.started
end

-- Deletes a gateway's claim to a name, if it has one, and with it the claim's units.
local function drop(hash, name, levels)
  local units = tonumber(redis.call('HGET', hash, units_field .. name)) or 0
  if units > 0 then
    add_to_levels(hash, levels, -units)
  end
  redis.call('HDEL', hash, holder_field .. name, units_field .. name)
end

-- Ends the other gateways' claims to a name and returns true, unless one of them is the newer.
local function take(name, claim, first, levels)
  local rivals = {}
  for i = 1, #renewals, 2 do
    local rival = renewals[i] ~= gateway and holder(held_prefix .. renewals[i], name)
    if rival then
      if not beats(claim, first, rival) then
        return false
      end
      rivals[renewals[i]] = rival.id
    end
  end
  for other, id in pairs(rivals) do
    drop(held_prefix .. other, name, levels)
    redis.call('SADD', replaced_prefix .. other, id)
    redis.call('PEXPIRE', replaced_prefix .. other, lease_ms)
  end
  return true
end

-- Makes the copy of one of this gateway's claims what the gateway says, if it may have the name.
local function apply_claim(name, value, first, ended, units, levels)
  local claim = parse_holder(value)
  if ended then
    if holds(name, claim.id) then -- Otherwise its successor may have the name here.
      drop(held, name, levels)
    end
    return
  end
  drop(held, name, levels)
  if replaced[claim.id] or not take(name, claim, first, levels) then
    replaced[claim.id] = true
    return
  end
  redis.call('HSET', held, holder_field .. name, value, units_field .. name, units)
  add_to_levels(held, levels, units)
end

local decide = {}

function decide.announce()
  return GRANTED
end

function decide.release(levels, units)
  add_to_levels(held, levels, units)
  return GRANTED
end

-- Returns the units held under a key, and how many of them by gateways seen alive after a time.
local function sum(key, after)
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
  add_to_levels(held, levels, units)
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
  add(held, text(), text())
end
for _ = 1, number() do
  apply_claim(text(), text(), flag(), flag(), text(), read_levels())
end

local reply = {}
while read < #ARGV do
  local kind, units, since, name, id, levels = text(), text(), number(), text(), text(), read_levels()
  local verdict, first, second = REFUSED, 0, 0
  if name ~= '' and not holds(name, id) then
    replaced[id] = true
  else
    verdict, first, second = decide[kind](levels, units, since)
  end
  if name ~= '' and verdict == GRANTED then
    add(held, units_field .. name, units)
  end
  table.insert(reply, verdict)
  table.insert(reply, first or 0)
  table.insert(reply, second or 0)
end
for id in pairs(replaced) do
  table.insert(reply, tonumber(id))
end
return reply
