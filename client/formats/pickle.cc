#include "client/formats/pickle.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "absl/strings/numbers.h"
#include "client/formats/limits.h"

namespace tensorcmp {
namespace {

using Form = PickleValue::Form;

// The opcodes have the names that Python's pickletools gives them.
enum Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kPop = '0',
  kPopMark = '1',
  kDup = '2',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kInt = 'I',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kNewObj = 0x81,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kLong4 = 0x8b,
  kShortBinUnicode = 0x8c,
  kBinUnicode8 = 0x8d,
  kBinBytes8 = 0x8e,
  kEmptySet = 0x8f,
  kAddItems = 0x90,
  kFrozenSet = 0x91,
  kNewObjEx = 0x92,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
  kByteArray8 = 0x96,
};

}  // namespace

// Every step stays safe after an error, so only Run has to check for one.
class Pickle::Machine {
 public:
  Machine(Pickle& pickle, std::string_view& bytes) : pickle_(pickle), rest_(bytes) {}

  absl::StatusOr<const PickleValue*> Run() {
    const size_t size = rest_.size();
    while (true) {
      TENSORCMP_RETURN_IF_ERROR(
          CheckLimit("steps in its pickle", ++pickle_.steps_, kMaxPickleSteps));
      const size_t at = size - rest_.size();
      const auto opcode = static_cast<uint8_t>(Number(1));
      const PickleValue* result = opcode == kStop ? Pop() : nullptr;
      if (result == nullptr) Step(opcode);
      if (!fault_.empty()) return Invalid("its pickle ", fault_, " at byte ", at);
      if (result != nullptr) return result;
    }
  }

 private:
  using Values = std::vector<PickleValue*>;

  void Step(uint8_t opcode) {
    switch (opcode) {
      case kProto:
        if (Number(1) > 5) Fail("has a protocol after 5, which is not supported,");
        return;
      case kFrame:
        return static_cast<void>(Take(8));
      case kMark:
        return marks_.push_back(stack_.size());
      case kPop:
        return static_cast<void>(Pop());
      case kPopMark:
        return static_cast<void>(PopToMark());
      case kDup:
        return stack_.push_back(Top());
      case kBinPut:
        return Memoize(Number(1));
      case kLongBinPut:
        return Memoize(Number(4));
      case kMemoize:
        return Memoize(memo_.size());
      case kBinGet:
        return PushMemoized(Number(1));
      case kLongBinGet:
        return PushMemoized(Number(4));
      case kNone:
        return Push({});
      case kNewTrue:
      case kNewFalse:
        return Push({Form::kBool, opcode == kNewTrue});
      case kBinInt1:
        return PushInteger(Number(1));
      case kBinInt2:
        return PushInteger(Number(2));
      case kBinInt:
        return PushSigned(Take(4));
      case kLong1:
        return PushSigned(Take(Number(1)));
      case kLong4:
        return PushSigned(Take(Number(4)));
      case kInt:
        return PushDecimal(Line());
      case kBinFloat:
        return Push({Form::kFloat, 0, std::bit_cast<double>(__builtin_bswap64(Number(8)))});
      case kShortBinString:
      case kShortBinUnicode:
        return PushText(Take(Number(1)));
      case kBinString:
      case kBinUnicode:
        return PushText(Take(Number(4)));
      case kBinUnicode8:
        return PushText(Take(Number(8)));
      case kShortBinBytes:
        return PushBytes(1);
      case kBinBytes:
        return PushBytes(4);
      case kBinBytes8:
      case kByteArray8:
        return PushBytes(8);
      case kEmptyTuple:
      case kEmptyList:
      case kEmptySet:
        return PushItems(Form::kSequence, {});
      case kEmptyDict:
        return PushItems(Form::kDict, {});
      case kTuple:
      case kFrozenSet:
        return PushItems(Form::kSequence, PopToMark());
      case kTuple1:
      case kTuple2:
      case kTuple3:
        return PushItems(Form::kSequence, Pop(opcode - kTuple1 + 1));
      case kAppend:
        return Extend(Form::kSequence, Pop(1));
      case kAppends:
      case kAddItems:
        return Extend(Form::kSequence, PopToMark());
      case kSetItem:
        return Extend(Form::kDict, Pop(2));
      case kSetItems:
        return Extend(Form::kDict, PopToMark());
      case kGlobal:
        PushText(Line());
        PushText(Line());
        [[fallthrough]];
      case kStackGlobal:
        return PushItems(Form::kName, Pop(2));
      case kNewObjEx:
        PushItems(Form::kSequence, Pop(2));  // This joins the positional and keyword arguments.
        [[fallthrough]];
      case kReduce:
      case kNewObj:
        return PushItems(Form::kObject, Pop(2));
      case kBuild:
        return Build(Pop());
      case kBinPersId:
        PushItems(Form::kExternal, Pop(1));
        return pickle_.externals_.push_back(Top());
      default:
        return Fail(absl::StrCat("is damaged, or of a protocol before 2: it has the opcode 0x",
                                 absl::Hex(opcode)));
    }
  }

  void Fail(std::string fault) {
    if (fault_.empty()) fault_ = std::move(fault);
  }

  std::string_view Take(uint64_t size) {
    if (size > rest_.size()) Fail("is truncated");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  static uint64_t LittleEndian(std::string_view bytes) {
    uint64_t number = 0;
    std::ranges::copy(bytes, reinterpret_cast<char*>(&number));
    return number;
  }
  uint64_t Number(size_t size) { return LittleEndian(Take(size)); }

  std::string_view Line() {
    const std::string_view line = Take(rest_.find('\n'));
    Take(1);
    return line;
  }

  PickleValue* Make(PickleValue value) { return &pickle_.values_.emplace_back(std::move(value)); }
  void Push(PickleValue value) { stack_.push_back(Make(std::move(value))); }
  void PushInteger(uint64_t bits) { Push({Form::kInteger, static_cast<int64_t>(bits)}); }
  void PushText(std::string_view text) { Push({.form = Form::kText, .text = text}); }
  void PushBytes(size_t length) { Push({.form = Form::kOther, .text = Take(Number(length))}); }
  void PushItems(Form form, Values items) { Push({.form = form, .items = std::move(items)}); }

  void PushSigned(std::string_view bytes) {
    if (bytes.size() > 8) return Push({.form = Form::kOther, .text = bytes});
    const bool extends = bytes.size() < 8 && !bytes.empty() && (bytes.back() & 0x80) != 0;
    PushInteger(LittleEndian(bytes) | (extends ? ~uint64_t{0} << 8 * bytes.size() : 0));
  }

  // Python 2 wrote integers of more than 32 bits in decimal.
  void PushDecimal(std::string_view text) {
    int64_t number = 0;
    if (!absl::SimpleAtoi(text, &number)) Fail("has a damaged integer");
    PushInteger(number);
  }

  PickleValue* Top() {
    if (stack_.size() > (marks_.empty() ? 0 : marks_.back())) return stack_.back();
    Fail("is damaged: a step lacks its operand");
    Push({});
    return stack_.back();
  }

  PickleValue* Pop() {
    PickleValue* top = Top();
    stack_.pop_back();
    return top;
  }

  Values Pop(size_t count) {
    Values values(count);
    while (count > 0) values[--count] = Pop();
    return values;
  }

  Values PopToMark() {
    if (marks_.empty()) Fail("is damaged: a step lacks its mark");
    if (marks_.empty()) return {};
    Values values = Pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return values;
  }

  void Memoize(uint64_t key) { memo_[key] = Top(); }

  void PushMemoized(uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) return Fail("is damaged: it recalls a value that it never stored");
    stack_.push_back(found->second);
  }

  PickleValue*& PartOf(PickleValue& object, PickleValue::ObjectPart part) {
    if (object.items.size() <= part) object.items.resize(part + 1);
    return object.items[part];
  }

  void Extend(Form form, const Values& items) {
    PickleValue* target = Top();
    if (target->form == Form::kObject) {
      PickleValue*& part =
          PartOf(*target, form == Form::kDict ? PickleValue::kDictItems : PickleValue::kListItems);
      target = part = part != nullptr ? part : Make({form});
    }
    if (target->form != form || (form == Form::kDict && items.size() % 2 != 0)) {
      return Fail("is damaged: it adds to what is no such container");
    }
    target->items.insert(target->items.end(), items.begin(), items.end());
  }

  void Build(PickleValue* state) {
    if (Top()->form != Form::kObject) return Fail("is damaged: it gives a state to no object");
    PartOf(*Top(), PickleValue::kState) = state;
  }

  Pickle& pickle_;
  std::string_view& rest_;
  Values stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, PickleValue*> memo_;
  std::string fault_;
};

absl::StatusOr<const PickleValue*> Pickle::Read(std::string_view& bytes) {
  return Machine(*this, bytes).Run();
}

const PickleValue& PickleValue::operator[](size_t index) const {
  static const PickleValue none;
  return index < items.size() && items[index] != nullptr ? *items[index] : none;
}

std::string PickleValue::FullName() const {
  constexpr size_t kLongest = 200;
  const PickleValue& name = form == Form::kObject ? (*this)[kCallable] : *this;
  if (name.form != Form::kName) return "";
  return absl::StrCat(name[0].text.substr(0, kLongest), ".", name[1].text.substr(0, kLongest));
}

}  // namespace tensorcmp
