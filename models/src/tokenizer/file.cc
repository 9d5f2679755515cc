#include "file.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string_view>
#include <utility>

#include "fail.h"

namespace weft::models::tokenizing {
namespace {

using Json = nlohmann::json;

// Takes the parser's events, and sends each to the settings, the vocabulary or the merges.
class Reader {
 public:
  explicit Reader(File& file) : file_(file) {}

  bool null() { return put(nullptr); }
  bool boolean(bool value) { return put(value); }
  bool number_integer(std::int64_t value) { return put(value); }
  bool number_float(double value, const std::string& /*spelling*/) { return put(value); }
  static bool binary(const Json::binary_t& /*value*/) { return false; }

  bool number_unsigned(std::uint64_t value) {
    if (place_ != Place::vocabulary) return put(value);
    file_.vocabulary.add(key_, value);
    return true;
  }

  bool string(const std::string& value) {
    if (place_ == Place::merge_pair) return add_half_of_merge(value);
    return place_ == Place::merges ? add_spaced_merge(value) : put(value);
  }

  bool key(const std::string& name) {
    key_ = name;
    if (open_.size() == 1) is_in_model_ = name == "model";
    return true;
  }

  bool start_object(std::size_t /*size*/) {
    return is_at_model_field("vocab") ? enter(Place::vocabulary) : open(Json::object());
  }

  bool start_array(std::size_t /*size*/) {
    if (place_ != Place::merges) {
      return is_at_model_field("merges") ? enter(Place::merges) : open(Json::array());
    }
    pair_start_ = file_.merges.sizes.size();
    return enter(Place::merge_pair);
  }

  bool end_object() { return close(); }

  bool end_array() {
    if (place_ != Place::merge_pair) return close();
    if (file_.merges.sizes.size() != pair_start_ + 2) refuse_merge(pair_start_);
    return enter(Place::merges);
  }

  static bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                          const Json::exception& error) {
    fail("not JSON: {:.200}", error.what());
  }

 private:
  enum class Place { settings, vocabulary, merges, merge_pair };

  bool is_at_model_field(std::string_view name) const {
    return place_ == Place::settings && is_in_model_ && open_.size() == 2 && key_ == name;
  }

  bool enter(Place place) {
    place_ = place;
    return true;
  }

  Json& new_value() {
    if (place_ == Place::vocabulary) fail("model.vocab gives \"{:.80}\" no valid id", key_);
    if (place_ != Place::settings) refuse_merge(file_.merges.sizes.size());
    if (open_.empty()) return *file_.json;
    return open_.back()->is_array() ? open_.back()->emplace_back() : (*open_.back())[key_];
  }

  bool put(Json value) {
    new_value() = std::move(value);
    return true;
  }

  bool open(Json container) {
    open_.push_back(&(new_value() = std::move(container)));
    return true;
  }

  bool close() {
    if (place_ == Place::settings) open_.pop_back();
    return enter(Place::settings);
  }

  bool add_half_of_merge(std::string_view token) {
    file_.merges.text += token;
    file_.merges.sizes.push_back(token.size());
    return true;
  }

  bool add_spaced_merge(std::string_view merge) {
    if (merge.starts_with("#version")) return true;
    if (std::ranges::count(merge, ' ') != 1) refuse_merge(file_.merges.sizes.size());
    const std::size_t space = merge.find(' ');
    return add_half_of_merge(merge.substr(0, space)) && add_half_of_merge(merge.substr(space + 1));
  }

  [[noreturn]] static void refuse_merge(std::size_t halves_before) {
    fail("model.merges[{}] is not two tokens", halves_before / 2);
  }

  File& file_;
  std::vector<Json*> open_;
  std::string key_;
  Place place_ = Place::settings;
  bool is_in_model_ = false;
  std::size_t pair_start_ = 0;
};

}  // namespace

File::File(const std::string& path) : json(std::make_shared<Json>()), settings(path, json) {
  const std::optional<std::string> text = read_json_if_present(path);
  if (!text) fail("no such file");
  Reader reader(*this);
  Json::sax_parse(*text, &reader);
  vocabulary.build_index();
  added_tokens = settings["added_tokens"].list();
}

}  // namespace weft::models::tokenizing
