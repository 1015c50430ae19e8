#include "advice/comparison.hpp"

#include "policy/sharing/cookie_names.hpp"

namespace herdless::advice {
namespace {

using Kind = Feature::Kind;
using Extras = std::vector<std::pair<Feature, uint32_t>>;

// A page's nonces and clocks have fewer words than this.
constexpr uint32_t most_noisy_words = 24;

uint32_t value_of(const Render& render, const Feature& feature) {
  const auto found = std::ranges::find(render.traits, feature, &Trait::feature);
  return found != render.traits.end() ? found->value : 0;
}

// Whether a slot's content follows the feature, and not just the time.
bool depends_on(const std::vector<const Render*>& renders, uint32_t slot, const Feature& feature) {
  std::map<uint32_t, uint32_t> content_by_value;
  std::set<uint32_t> left_behind;
  size_t repeats = 0;
  bool has_come_back = false;
  uint32_t last = change_at(renders.front()->changes, slot).content;
  for (const Render* render : renders) {
    const uint32_t content = change_at(render->changes, slot).content;
    const auto [known, is_new] = content_by_value.emplace(value_of(*render, feature), content);
    if (known->second != content) return false;
    repeats += is_new ? 0 : 1;
    if (content != last) left_behind.insert(last), has_come_back |= left_behind.contains(content);
    last = content;
  }
  // A single change that was never undone may be an edit.
  return repeats >= 2 && (has_come_back || (left_behind.size() > 1 && repeats >= content_by_value.size()));
}

// Returns the features that all of the renders have, apart from the given ones.
std::vector<Feature> common_to(const std::vector<const Render*>& renders, const std::vector<Feature>& apart) {
  std::vector<Feature> common;
  for (const Trait& trait : renders.front()->traits) {
    const auto has_it = [&](const Render* each) {
      return std::ranges::count(each->traits, trait.feature, &Trait::feature) > 0;
    };
    if (trait.feature.kind != Kind::visitor && std::ranges::count(apart, trait.feature) == 0 &&
        std::ranges::all_of(renders, has_it))
      common.push_back(trait.feature);
  }
  return common;
}

bool is_session(const Feature& feature) {
  return feature.kind == Kind::cookie && policy::is_like_session(feature.name) &&
         !policy::is_third_party_cookie(feature.name);
}

bool is_anonymous(const Extras& extras) {
  return std::ranges::all_of(extras, [](const auto& each) { return each.first.kind == Kind::parameter; });
}

class PageAnalyser {
 public:
  PageAnalyser(const PageSamples& page, const std::function<bool(const Feature&)>& is_harmless)
      : page_(page) {
    for (const Render& render : page.renders) {
      Extras& own = extras_.emplace_back();
      for (const Trait& trait : render.traits) {
        if (trait.feature.kind != Kind::visitor && !is_harmless(trait.feature))
          own.emplace_back(trait.feature, trait.value);
      }
      groups_[own].push_back(&render);
    }
  }

  PageAnalysis finish(const Nonces& site_nonces) && {
    // What differs between one signed-in visitor's renders may be their personal content, so noise is learnt
    // from anonymous renders if there are any.
    const bool has_anonymous_renders = std::ranges::any_of(
        groups_, [&](const auto& each) { return is_anonymous(each.first) && each.second.size() > 1; });
    for (const auto& [extras, renders] : groups_) {
      if (renders.size() > 1 && (!has_anonymous_renders || is_anonymous(extras))) learn_noise(renders);
    }
    uint32_t noisy_words = 0;
    for (const auto& [slot, noise] : noise_) {
      if (is_constant(noise)) noisy_words += noise.words;
      if (noise.pairs > 1 && noise.words == 1 && 2 * noise.nonces > noise.pairs) result_.nonces.insert(slot);
    }
    result_.is_unstable = noisy_words > most_noisy_words || page_.history.alternates() ||
                          std::ranges::any_of(page_.renders, &Render::is_cut);
    for (const auto& [slot, noise] : noise_) {
      if (is_constant(noise)) judge_noise(slot, noise), explained_.insert(slot);
    }
    const auto is_edit = [&](uint32_t slot) { return !explained_.contains(slot); };
    for (const std::vector<uint32_t>& slots : edited_)
      result_.edits += std::ranges::any_of(slots, is_edit) ? 1 : 0;
    result_.edits += page_.history.edits(explained_);
    result_.watched += page_.history.watched();
    for (const uint32_t slot : site_nonces) noise_.try_emplace(slot, Noise{.words = 1});
    for (size_t i = 0; i < extras_.size() && !result_.is_unstable; ++i) compare_with_nearest(i);
    find_echoes();
    return std::move(result_);
  }

 private:
  struct Noise {
    size_t pairs = 0;
    uint32_t words = 0;
    bool varies_in_length = false;
    // These count the pairs in which the slot had such a word.
    size_t nonces = 0;
    size_t randoms = 0;
    size_t secrets = 0;
  };

  bool is_constant(const Noise& noise) const { return 2 * noise.pairs > result_.similar_pairs; }

  void learn_noise(const std::vector<const Render*>& renders) {
    std::set<uint32_t> slots;
    for (size_t i = 1; i < renders.size(); ++i) {
      ++result_.similar_pairs;
      std::vector<uint32_t>& edited = edited_.emplace_back();
      for_each_difference(
          renders[i - 1]->changes, renders[i]->changes, [&](const Change& one, const Change& other) {
            Noise& noise = noise_[one.slot];
            ++noise.pairs;
            noise.words = std::max({noise.words, one.words, other.words});
            noise.varies_in_length |= one.words != other.words;
            noise.nonces += one.has_number || one.has_random || other.has_number || other.has_random ? 1 : 0;
            noise.randoms += one.has_random || other.has_random ? 1 : 0;
            noise.secrets += one.has_secret || other.has_secret ? 1 : 0;
            slots.insert(one.slot);
            edited.push_back(one.slot);
          });
    }
    result_.watched += renders.back()->at - renders.front()->at;
    for (const std::string_view name : {"accept-language", "accept", "user-agent", Feature::address.data()}) {
      const Feature feature{Kind::visitor, std::string(name)};
      // All of these differ between visitors, so we take the first that explains a slot.
      for (const uint32_t slot : std::set(slots)) {
        if (!depends_on(renders, slot, feature)) continue;
        slots.erase(slot);
        explained_.insert(slot);
        result_.visitor_features.insert(feature);
      }
    }
  }

  // A slot that changes in every render may be a nonce, or may be personal.
  void judge_noise(uint32_t slot, const Noise& noise) {
    const auto is_mostly = [&](size_t count) { return 2 * count > noise.pairs; };
    result_.may_contain_secrets |= is_mostly(noise.secrets) || !is_mostly(noise.nonces) ||
                                   http::media_type(page_.last_answer().fields).ends_with("json");
    if (is_mostly(noise.randoms)) find_owners(slot);
  }

  // Finds the cookies whose values a random word follows. A word that belongs to a session also follows each
  // other cookie of that browser, so those cookies are judged by the renders that had no session.
  void find_owners(uint32_t slot) {
    std::map<Feature, std::vector<const Render*>> renders_by_cookie;
    for (const Render& render : page_.renders) {
      const bool has_session = std::ranges::any_of(render.traits, is_session, &Trait::feature);
      for (const Trait& trait : render.traits) {
        if (trait.feature.kind == Kind::cookie && (!has_session || is_session(trait.feature)))
          renders_by_cookie[trait.feature].push_back(&render);
      }
    }
    std::erase_if(renders_by_cookie,
                  [&](const auto& each) { return !depends_on(each.second, slot, each.first); });
    for (const auto& [cookie, renders] : renders_by_cookie) {
      const Render* last = renders.back();
      Comparison found{&page_, {}, {}, Comparison::Result::different, last->is_public(), last};
      for (const Trait& trait : last->traits) {
        if (renders_by_cookie.contains(trait.feature)) found.features.push_back(trait.feature);
      }
      found.common = common_to(renders, found.features);
      result_.comparisons.push_back(std::move(found));
    }
  }

  void find_echoes() {
    for (const Render& render : page_.renders) {
      for (const Trait& trait : render.traits) {
        if (!trait.is_echoed || is_in_others_pages(render, trait)) continue;
        if (trait.feature.kind == Kind::visitor) {
          result_.visitor_features.insert(trait.feature);
          continue;
        }
        Comparison echo{&page_, {trait.feature}, {}, Comparison::Result::different, render.is_public(),
                        &render};
        echo.common = common_to({&render}, echo.features);
        result_.echoes.push_back(std::move(echo));
      }
    }
  }

  // Whether the page also shows this value to visitors who did not send it. A consent cookie's value may be a
  // common word, and any client can send a piece of the page.
  bool is_in_others_pages(const Render& render, const Trait& trait) const {
    const bool is_of_every_visitor = trait.feature.kind == Kind::visitor;
    const bool is_in_baseline = page_.baseline.has_pair(trait.echo_pair);
    if (is_in_baseline && !is_of_every_visitor &&
        (page_.has_plain_baseline || result_.unchanged_by.contains(trait.feature)))
      return true;
    return std::ranges::any_of(page_.renders, [&](const Render& other) {
      const auto theirs = std::ranges::find(other.traits, trait.feature, &Trait::feature);
      if (theirs != other.traits.end() && (theirs->value == trait.value || theirs->is_echoed)) return false;
      return (is_in_baseline && is_of_every_visitor && other.answer.status == render.answer.status) ||
             std::ranges::equal(render.changes, other.changes, {}, &Change::content, &Change::content);
    });
  }

  Extras difference_of(size_t one, size_t other) const {
    Extras difference;
    std::ranges::set_symmetric_difference(extras_[one], extras_[other], std::back_inserter(difference));
    return difference;
  }

  void compare_with_nearest(size_t index) {
    const Render& render = page_.renders[index];
    std::optional<std::tuple<bool, bool, size_t, Duration, size_t>> nearest;
    for (size_t i = 0; i < extras_.size() && !extras_[index].empty(); ++i) {
      if (extras_[i] == extras_[index]) continue;
      const Extras difference = difference_of(index, i);
      const bool is_other_page =
          !is_anonymous(extras_[index]) && std::ranges::any_of(difference, [](const auto& each) {
            return each.first.kind == Kind::parameter;
          });
      // Prefers an anonymous render, since signed-in pages have nonces that anonymous ones do not show.
      const std::tuple distance(is_other_page, !is_anonymous(extras_[i]), difference.size(),
                                std::chrono::abs(page_.renders[i].at - render.at), i);
      nearest = std::min(nearest.value_or(distance), distance);
    }
    if (!nearest) return;

    const Comparison first = compare_with_group(index, std::get<4>(*nearest));
    record(first);
    if (first.result == Comparison::Result::same || first.features.size() == 1) return;

    // A request that lacked just one of the features shows what that one does.
    std::set<Feature> tried;
    for (size_t i = 0; i < extras_.size(); ++i) {
      if (extras_[i].size() + 1 != extras_[index].size()) continue;
      const Extras difference = difference_of(index, i);
      if (difference.size() == 1 && tried.insert(difference.front().first).second)
        record(compare_with_group(index, i));
    }
  }

  void record(Comparison comparison) {
    if (comparison.result == Comparison::Result::same)
      result_.unchanged_by.insert(comparison.features.begin(), comparison.features.end());
    result_.comparisons.push_back(std::move(comparison));
  }

  // Compares a render with the previous and the next render whose request was like that of `member`. If the
  // page was edited in between, the render is still the same as one of the two.
  Comparison compare_with_group(size_t index, size_t member) const {
    std::optional<size_t> previous, next;
    for (size_t i = 0; i < extras_.size() && !next; ++i) {
      if (extras_[i] == extras_[member]) (i < index ? previous : next) = i;
    }
    Comparison comparison = compare(index, previous.value_or(next.value_or(member)));
    if (comparison.result == Comparison::Result::same || !previous || !next) return comparison;
    Comparison later = compare(index, *next);
    return later.result == Comparison::Result::same ? later : comparison;
  }

  // Whether the slot went from one render's content to the other's and back, among the requests that differ
  // only in these features.
  bool has_alternated(uint32_t slot, size_t one, size_t other, const std::vector<Feature>& features) const {
    const auto content_of = [&](size_t i) { return change_at(page_.renders[i].changes, slot).content; };
    const auto is_compared = [&](const auto& each) { return std::ranges::count(features, each.first) > 0; };
    const size_t first = std::min(one, other);
    const size_t last = std::max(one, other);
    for (size_t i = 0; i < extras_.size(); ++i) {
      const bool is_repeated =
          i < first ? content_of(i) == content_of(last) : i > last && content_of(i) == content_of(first);
      if (is_repeated && std::ranges::all_of(difference_of(i, one), is_compared)) return true;
    }
    return false;
  }

  Comparison compare(size_t index, size_t other_index) const {
    const Render& render = page_.renders[index];
    const Render& other = page_.renders[other_index];
    Comparison comparison{&page_, {}, {}, Comparison::Result::same, render.is_public(), &render};
    for (const auto& [feature, value] : difference_of(index, other_index)) {
      if (!comparison.features.empty() && comparison.features.back() == feature) {
        comparison.lacked.pop_back();
      } else {
        comparison.features.push_back(feature), comparison.lacked.push_back(feature);
      }
    }
    comparison.common = common_to({&render, &other}, comparison.features);
    bool alternates = false;
    for_each_difference(render.changes, other.changes, [&](const Change& one, const Change& theirs) {
      const auto noise = noise_.find(one.slot);
      const uint32_t words = std::max(one.words, theirs.words);
      // If the baseline is a signed-in page, an anonymous greeting and the nonce beside it appear as one
      // change.
      const bool is_lopsided =
          noise != noise_.end() && words > 1 && one.words != theirs.words && !noise->second.varies_in_length;
      if (noise != noise_.end() && !is_lopsided && words <= std::min(noise->second.words, most_noisy_words))
        return;
      const bool is_sure = noise == noise_.end() ? result_.similar_pairs > 0 || words > most_noisy_words
                                                 : words > noise->second.words || is_lopsided;
      if (comparison.result != Comparison::Result::different)
        comparison.result = is_sure ? Comparison::Result::different : Comparison::Result::unclear;
      alternates =
          alternates || (is_sure && has_alternated(one.slot, index, other_index, comparison.features));
    });
    comparison.may_be_an_edit = comparison.result == Comparison::Result::different && !alternates;
    return comparison;
  }

  const PageSamples& page_;
  std::vector<Extras> extras_;  // of each render
  std::map<Extras, std::vector<const Render*>> groups_;
  std::map<uint32_t, Noise> noise_;
  std::vector<std::vector<uint32_t>> edited_;  // for each similar pair, the slots that differed
  std::set<uint32_t> explained_;               // slots that change with each render, or with the visitor
  PageAnalysis result_;
};

}  // namespace

PageAnalysis analyse(const PageSamples& page, const std::function<bool(const Feature&)>& is_harmless,
                     const Nonces& site_nonces) {
  return PageAnalyser(page, is_harmless).finish(site_nonces);
}

}  // namespace herdless::advice
