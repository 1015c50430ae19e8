#pragma once

#include "tier/fleet/redis/router.hpp"

namespace herdless::fleet {

struct Answers {
  std::vector<std::pair<std::string, std::string>> by_node;
  bool is_whole = false;  // every other live node has answered
};

// Keeps the list of live nodes, and asks questions of all of them. It belongs to the node's loop.
class Members {
 public:
  // After this long without a beat, a node counts as dead.
  static constexpr Duration lifetime = 3s;
  using Respond = std::function<void(std::string)>;
  // `respond` may be called later, and from any thread.
  using Responder = std::function<void(std::string_view question, Respond respond)>;

  Members(const LinkContext& context, Router& router, std::string id, Responder responder)
      : context_(context), router_(router), id_(std::move(id)), responder_(std::move(responder)) {}

  std::string question_channel() const { return context_.settings.channel("questions"); }
  std::string answer_channel(std::string_view node) const {
    return concat(context_.settings.prefix, "answers:", node);
  }
  void take_question(std::string_view text);
  void take_answer(std::string_view text);

  void describe(std::string description) { description_ = std::move(description); }
  Task<> beat();
  void note_outage() { is_out_ = true; }
  Task<Reply> leave() { return run({"leave"}); }
  // Returns each node's id and description, or only this node's if Redis does not answer.
  Task<Answers> list();
  Task<Answers> ask(std::string question, Duration patience);

 private:
  struct Poll {
    Answers answers;
    std::function<void()> wake;
  };

  Task<Reply> run(Words arguments) const;

  const LinkContext& context_;
  Router& router_;
  const std::string id_;
  Responder responder_;
  std::string description_;
  std::map<uint64_t, Poll> polls_;
  uint64_t last_poll_ = 0;
  // Just after an outage the other nodes are not listed yet, but their answers are still expected.
  size_t others_ = 0;
  size_t others_before_outage_ = 0;
  bool is_out_ = false;
  Time back_since_;
};

}  // namespace herdless::fleet
