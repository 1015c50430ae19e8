#include "tier/fleet/members.hpp"

namespace herdless::fleet {
namespace {

// Each step begins with a removal, since a script that has begun to write may go on when the server is full.
constexpr std::string_view member_steps = R"lua(
local seen, descriptions = unpack(KEYS)
local id, lifetime = ARGV[2], ARGV[3]
drop_unless(seen, 'zset')
drop_unless(descriptions, 'hash')
for _, dead in ipairs(call('ZRANGE', seen, '-inf', now() - lifetime, 'BYSCORE')) do call('HDEL', descriptions, dead) end
call('ZREMRANGEBYSCORE', seen, '-inf', now() - lifetime)
local function others() return call('ZCARD', seen) - (call('ZSCORE', seen, id) and 1 or 0) end

function steps.beat(_, _, description)
  call('ZADD', seen, now(), id)
  call('HSET', descriptions, id, description)
  return {others()}
end

function steps.leave()
  call('ZREM', seen, id)
  call('HDEL', descriptions, id)
  return {}
end

function steps.list() return call('HGETALL', descriptions) end

function steps.ask(_, _, channel, question, expected)
  local count = math.max(others(), tonumber(expected))
  if count > 0 then call('PUBLISH', channel, question) end
  return {count}
end
)lua";

}  // namespace

Task<Reply> Members::run(Words arguments) const {
  static const Script script(member_steps);
  const Settings& settings = context_.settings;
  const std::string milliseconds = concat(lifetime / 1ms);
  arguments.insert(arguments.begin() + 1, {id_, milliseconds});
  return router_.call(
      Command::step(script, {settings.home_key("nodes"), settings.home_key("descriptions")}, arguments));
}

Task<> Members::beat() {
  Task<Reply> step = run({"beat", description_});
  const Reply reply = co_await step;
  if (reply.failed) co_return;
  if (std::exchange(is_out_, false)) others_before_outage_ = others_, back_since_ = net::now();
  others_ = static_cast<size_t>(reply.number(0));
}

Task<Answers> Members::list() {
  Task<Reply> step = run({"list"});
  const Reply reply = co_await step;
  Answers all{{}, !reply.failed};
  for (size_t i = 0; i + 1 < reply.items.size(); i += 2) all.by_node.emplace_back(reply[i], reply[i + 1]);
  if (all.by_node.empty()) all.by_node.emplace_back(id_, description_);
  co_return all;
}

Task<Answers> Members::ask(std::string question, Duration patience) {
  const uint64_t number = ++last_poll_;
  net::Event answered(context_.loop);
  Poll& poll = polls_[number] = {{}, answered.notifier()};
  const size_t at_least = is_out_ ? others_ : net::now() < back_since_ + lifetime ? others_before_outage_ : 0;
  Task<Reply> step =
      run({"ask", question_channel(), concat(id_, ' ', number, ' ', question), concat(at_least)});
  const Reply reply = co_await step;
  const auto expected = static_cast<size_t>(reply.number(0));
  const Time deadline = net::now() + patience;
  for (net::Wake wake = net::Wake::ready; wake == net::Wake::ready && poll.answers.by_node.size() < expected;)
    wake = co_await answered.wait(deadline);
  poll.answers.is_whole = !reply.failed && poll.answers.by_node.size() >= expected;
  co_return std::move(polls_.extract(number).mapped().answers);
}

void Members::take_question(std::string_view text) {
  const std::string_view asker = http::take_until(text, ' ');
  if (asker == id_) return;
  const std::string channel = answer_channel(asker);
  const std::string start = concat(http::take_until(text, ' '), ' ', id_, ' ');
  responder_(text, [this, channel, start, post = context_.loop.poster()](const std::string& answer) {
    post([this, publish = encode_command({"PUBLISH", channel, start + answer})] {
      context_.loop.spawn(send_result(router_.call({publish, slot_of(context_.settings.home_key(""))})));
    });
  });
}

void Members::take_answer(std::string_view text) {
  const auto poll = polls_.find(http::parse_decimal(http::take_until(text, ' ')).value_or(0));
  if (poll == polls_.end()) return;
  const std::string_view node = http::take_until(text, ' ');
  poll->second.answers.by_node.emplace_back(node, text);
  poll->second.wake();
}

}  // namespace herdless::fleet
