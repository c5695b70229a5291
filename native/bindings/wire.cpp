// Protobuf's wire format, for the service and its clients. In Python, answers cost as much as ranking, and a long list
// of ids would hold the GIL for many milliseconds.
// The field numbers are those of protos/nearkin/v1/recommend.proto.
#include <bit>
#include <cstring>
#include <unordered_map>
#include <unordered_set>

#include "bindings/python.hpp"

namespace nearkin {
namespace {

void append_varint(std::string& message, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) message += char(value | 0x80);
  message += char(value);
}

void append_bytes(std::string& message, int field, std::string_view bytes) {
  message += char(field << 3 | 2);
  append_varint(message, bytes.size());
  message += bytes;
}

py::handle member(py::handle tuple, std::size_t at) {
  const py::handle found = PyTuple_GetItem(tuple.ptr(), at);
  if (!found) throw py::error_already_set();
  return found;
}

// Quicker than a cast, which also keeps each text alive until the call returns.
std::string_view utf8_of(py::handle text) {
  Py_ssize_t size;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!bytes) throw py::error_already_set();
  return {bytes, std::size_t(size)};
}

void append_text(std::string& message, int field, py::handle text) {
  if (const auto bytes = utf8_of(text); !bytes.empty()) append_bytes(message, field, bytes);
}

// A Result and a Share both start with a name and a score.
void append_name_and_score(std::string& message, py::handle tuple) {
  static_assert(std::endian::native == std::endian::little);
  append_text(message, 1, member(tuple, 0));
  const auto score = member(tuple, 1).cast<double>();
  message += char(2 << 3 | 1);
  message.append(reinterpret_cast<const char*>(&score), sizeof score);
}

std::string explanation_message(py::handle explanation) {
  std::string message;
  for (const int field : {1, 2}) {
    for (const py::handle share : member(explanation, field - 1)) {
      std::string part;
      append_name_and_score(part, share);
      append_text(part, 3, member(share, 2));
      append_bytes(message, field, part);
    }
  }
  return message;
}

// A RecommendResponse, or with `is_part_of_batch` one of the answers of a BatchRecommendResponse.
// None if it would be longer than `most_bytes`.
py::object serialise_answer(const py::list& results, const std::optional<Names>& records, std::uint64_t position,
                            py::handle version, std::string_view token, py::handle recommendation_id,
                            bool is_part_of_batch, long most_bytes) {
  std::string response, message;
  response.reserve(64 * results.size() + 256 + token.size());
  for (std::size_t at = 0; at < results.size(); ++at) {
    const py::handle result = results[at];
    message.clear();
    append_name_and_score(message, result);
    append_text(message, 3, member(result, 2));
    append_text(message, 4, member(result, 3));
    if (records && !records->at(at).empty()) append_bytes(message, 5, records->at(at));
    if (const py::handle why = member(result, 5); !why.is_none()) append_bytes(message, 6, explanation_message(why));
    append_bytes(response, 1, message);
    if (long(response.size()) > most_bytes) return py::none();
  }
  response += char(2 << 3);
  append_varint(response, position);
  append_text(response, 3, version);
  if (!token.empty()) append_bytes(response, 4, token);
  append_text(response, 15, recommendation_id);
  if (!is_part_of_batch) return py::bytes(response);
  message.clear();
  append_bytes(message, 1, response);
  return py::bytes(message);
}

// A token is a serialised Ids, so the next one is this one with more ids after it.
py::bytes page_token(std::string token, const py::list& results) {
  for (const py::handle result : results) append_text(token, 1, member(result, 0));
  return token;
}

std::string_view take_bytes(std::string_view& message, std::uint64_t size) {
  if (size > message.size()) throw py::value_error("the message is cut short");
  const auto bytes = message.substr(0, size);
  message.remove_prefix(size);
  return bytes;
}

std::uint64_t take_varint(std::string_view& message) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const std::uint8_t byte = take_bytes(message, 1)[0];
    value |= std::uint64_t(byte & 0x7F) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

// The next field's tag and content. The content of a varint is left out.
std::pair<std::uint64_t, std::string_view> take_field(std::string_view& message) {
  const std::uint64_t tag = take_varint(message);
  switch (tag & 7) {
    case 0:
      take_varint(message);
      return {tag, {}};
    case 1:
      return {tag, take_bytes(message, 8)};
    case 2:
      return {tag, take_bytes(message, take_varint(message))};
    case 5:
      return {tag, take_bytes(message, 4)};
    default:
      throw py::value_error("the message has a field of an unknown type");
  }
}

// Up to the first that is malformed, which the parser then reports.
std::size_t count_fields(std::string_view message) {
  std::size_t count = 0;
  try {
    for (; !message.empty(); ++count) take_field(message);
  } catch (const py::value_error&) {
  }
  return count;
}

// A request's list of ids, in one piece of memory.
class PackedIds {
 public:
  std::size_t size() const { return starts_.size() - 1; }
  std::string_view operator[](std::size_t at) const {
    return std::string_view(text_).substr(starts_[at], starts_[at + 1] - starts_[at] - 1);
  }
  // All ids, with a space after each. So it is valid UTF-8 only if each of them is.
  std::string_view text() const { return text_; }
  std::size_t shortest() const { return shortest_; }
  std::size_t longest() const { return longest_; }

  void add(std::string_view id) {
    text_.append(id).push_back(' ');
    starts_.push_back(text_.size());
    shortest_ = std::min(shortest_, id.size());
    longest_ = std::max(longest_, id.size());
  }

 private:
  std::string text_;
  std::vector<std::uint32_t> starts_{0};
  std::size_t shortest_ = no_index, longest_ = 0;
};

// Gives the message without the repeated string that the field numbers in `path` lead to, which goes to `ids`.
std::string without_ids(std::string_view message, std::span<const unsigned> path, PackedIds& ids) {
  std::string rest;
  while (!message.empty()) {
    const char* start = message.data();
    const auto [tag, content] = take_field(message);
    if (tag != (path.front() << 3 | 2)) {
      rest.append(start, message.data());
    } else if (path.size() > 1) {
      append_bytes(rest, path.front(), without_ids(content, path.subspan(1), ids));
    } else {
      ids.add(content);
    }
  }
  return rest;
}

py::tuple take_ids(std::string_view message, const std::vector<unsigned>& path) {
  if (path.empty() || std::ranges::max(path) > 15) throw py::value_error("the path needs field numbers up to 15");
  PackedIds ids;
  const std::string rest = without_gil([&] { return without_ids(message, path, ids); });
  const auto decoded =
      py::reinterpret_steal<py::object>(PyUnicode_DecodeUTF8(ids.text().data(), ids.text().size(), nullptr));
  if (!decoded) throw py::error_already_set();
  return py::make_tuple(py::bytes(rest), std::move(ids));
}

py::array indexes_in(const PackedIds& ids, const Dataset& data, Side side) {
  return give(without_gil([&] {
    std::vector<Index> indexes(ids.size());
    for (std::size_t at = 0; at < ids.size(); ++at) indexes[at] = data.ids(side).find(ids[at]);
    return indexes;
  }));
}

Names among(const PackedIds& ids, const Names& names) {
  std::unordered_set<std::string_view> wanted(names.begin(), names.end());
  Names found;
  for (std::size_t at = 0; at < ids.size() && !wanted.empty(); ++at) {
    if (auto node = wanted.extract(ids[at])) found.push_back(node.value());
  }
  return found;
}

// The start of a field that has this many bytes of content.
py::bytes field_header(unsigned field, std::size_t size) {
  std::string header;
  append_varint(header, field << 3 | 2);
  append_varint(header, size);
  return header;
}

struct PlainResult {
  std::string_view id = "";
  double score = 0;
  std::string_view source = "", title = "";
};

template <class Visit>
void for_each_result(std::string_view response, Visit visit) {
  while (!response.empty()) {
    auto [outer_tag, message] = take_field(response);
    if (outer_tag != (1 << 3 | 2)) continue;
    PlainResult result;
    while (!message.empty()) {
      const auto [tag, content] = take_field(message);
      if (tag == (1 << 3 | 2)) result.id = content;
      if (tag == (2 << 3 | 1)) std::memcpy(&result.score, content.data(), sizeof result.score);
      if (tag == (3 << 3 | 2)) result.source = content;
      if (tag == (4 << 3 | 2)) result.title = content;
    }
    visit(result);
  }
}

// The results of a response, without their items and explanations. `result_type` is a named tuple of six.
py::list read_results(std::string_view response, const py::type& result_type) {
  auto* const type = reinterpret_cast<PyTypeObject*>(result_type.ptr());
  if (!PyType_IsSubtype(type, &PyTuple_Type)) throw py::type_error("expected a named tuple");
  py::list results;
  std::string_view last_source;
  py::str shared_source;  // most results have the source of the one before
  for_each_result(response, [&](const PlainResult& plain) {
    const auto& [id, score, source, title] = plain;
    if (source != last_source) shared_source = py::str(source);
    last_source = source;
    py::object members[] = {py::str(id), py::float_(score), shared_source, py::str(title), py::none(), py::none()};
    const auto result = py::reinterpret_steal<py::object>(type->tp_alloc(type, std::size(members)));
    if (!result) throw py::error_already_set();
    for (std::size_t at = 0; at < std::size(members); ++at) {
      PyTuple_SET_ITEM(result.ptr(), at, members[at].release().ptr());
    }
    PyObject_GC_UnTrack(result.ptr());  // it can be in no cycle, so the collector need not visit it
    results.append(result);
  });
  return results;
}

// The results of a batch by column, with each item and source once. Their texts must outlive this.
class ResultColumns {
 public:
  void start_answer() { lengths_.push_back(0); }

  void add(const PlainResult& result) {
    ++lengths_.back();
    scores_.push_back(result.score);
    if (items_.add(result.id)) titles_.push_back(result.title);
    sources_.add(result.source);
  }

  py::tuple to_python() && {
    return py::make_tuple(give(std::move(lengths_)), give(std::move(scores_)), give(std::move(items_.of_row)),
                          items_.texts, titles_, give(std::move(sources_.of_row)), sources_.texts);
  }

 private:
  struct Distinct {
    std::unordered_map<std::string_view, std::int64_t> places;
    Names texts;
    std::vector<std::int64_t> of_row;

    // Whether the text is new.
    bool add(std::string_view text) {
      const auto [found, is_new] = places.try_emplace(text, texts.size());
      if (is_new) texts.push_back(text);
      of_row.push_back(found->second);
      return is_new;
    }
  };

  std::vector<std::int64_t> lengths_;
  std::vector<double> scores_;
  Distinct items_, sources_;
  Names titles_;
};

py::tuple columns_of_response(std::string_view batch) {
  ResultColumns columns;
  while (!batch.empty()) {
    const auto [tag, response] = take_field(batch);
    if (tag != (1 << 3 | 2)) continue;
    columns.start_answer();
    for_each_result(response, [&](const PlainResult& result) { columns.add(result); });
  }
  return std::move(columns).to_python();
}

py::tuple columns_of_results(const std::vector<py::list>& answers) {
  ResultColumns columns;
  for (const py::list& results : answers) {
    columns.start_answer();
    for (const py::handle result : results) {
      const auto text = [&](std::size_t at) { return utf8_of(member(result, at)); };
      columns.add({text(0), member(result, 1).cast<double>(), text(2), text(3)});
    }
  }
  return std::move(columns).to_python();
}

const Binding wire_binding([](py::module_& module) {
  module.def("serialise_answer", &serialise_answer);
  module.def("read_results", &read_results);
  module.def("columns_of_response", &columns_of_response);
  module.def("columns_of_results", &columns_of_results);
  module.def("count_fields", &count_fields);
  module.def("page_token", &page_token);
  module.def("field_header", &field_header);
  module.def("take_ids", &take_ids);
  py::classh<PackedIds>(module, "PackedIds")
      .def("__len__", &PackedIds::size)
      .def("__getitem__",
           [](const PackedIds& ids, std::size_t at) {
             if (at >= ids.size()) throw py::index_error();
             return ids[at];
           })
      .def_property_readonly("shortest", &PackedIds::shortest)
      .def_property_readonly("longest", &PackedIds::longest)
      .def("indexes_in", &indexes_in)
      .def("among", &among, Release());
});

}  // namespace
}  // namespace nearkin
