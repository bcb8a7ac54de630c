-- Takes a gateway's lease, and replaces its counts with a draft that was written beforehand.
local leases, held, draft = KEYS[1], KEYS[2], KEYS[3]
local gateway, lease_ms, serial, size = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])

if redis.call('HLEN', draft) ~= size then
  return redis.error_reply('the counts were lost while they were being written')
end
redis.call('HSET', draft, 'serial', serial)
redis.call('UNLINK', held)
redis.call('RENAME', draft, held)
redis.call('PEXPIRE', held, lease_ms)

local clock = redis.call('TIME')
redis.call('ZADD', leases, clock[1] * 1e6 + clock[2], gateway)
redis.call('PEXPIRE', leases, lease_ms)
return 1
