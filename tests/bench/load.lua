-- A wrk script that posts the lines of a file in turn, and checks every reply.
-- Arguments: the file, the expected status, text that a reply must have, text that it must not.

---@type string[]
local requests = {}
local sent = 0
---@type integer, string, string
local expected_status, required, forbidden
---@type table[]
local threads = {}

-- Global, so that `done` can read them from each thread.
unexpected = 0
example = ""

---@param thread table
function setup(thread)
  table.insert(threads, thread)
end

---@param args string[]
function init(args)
  for body in io.lines(args[1]) do
    table.insert(requests, wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body))
  end
  expected_status, required, forbidden = tonumber(args[2]), args[3], args[4]
  io.stderr:write("loading\n")
end

---@return string
function request()
  sent = sent % #requests + 1
  return requests[sent]
end

---@param status integer
---@param body string
function response(status, _, body)
  if status ~= expected_status or not body:find(required, 1, true) or body:find(forbidden, 1, true) then
    unexpected = unexpected + 1
    example = status .. " " .. body
  end
end

---@param summary table
---@param latency table
function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do
    failed = failed + thread:get("unexpected")
    print(thread:get("example"))
  end
  print(string.format('{"requests": %d, "failed": %d, "seconds": %f, "p99_seconds": %f}',
    summary.requests, failed, summary.duration / 1e6, latency:percentile(99) / 1e6))
end
