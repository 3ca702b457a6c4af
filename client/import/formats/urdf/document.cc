#include "client/import/formats/urdf/document.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <console_bridge/console.h>
#include <tinyxml2.h>
#include <urdf_parser/urdf_parser.h>

#include "base/environment.h"
#include "base/text.h"

namespace kiln {
namespace {

using Element = tinyxml2::XMLElement;

constexpr const char* kRootLink = "<root>";

// A copy, so that they can be deleted meanwhile. With no name, all.
std::vector<Element*> Children(Element& parent, const char* name = nullptr) {
  std::vector<Element*> children;
  for (Element* child = parent.FirstChildElement(name); child != nullptr;
       child = child->NextSiblingElement(name)) {
    children.push_back(child);
  }
  return children;
}

void KeepOnly(Element& parent, std::initializer_list<std::string_view> names) {
  for (Element* child : Children(parent)) {
    if (!std::ranges::contains(names, std::string_view(child->Name()))) parent.DeleteChild(child);
  }
}

// Empty if either is absent.
std::string TextOf(const Element* element, const char* attribute) {
  const char* text = element != nullptr ? element->Attribute(attribute) : nullptr;
  return text != nullptr ? text : "";
}

// Files that an older xacro made may still have a `$(optenv VARIABLE DEFAULT)` in them.
std::string WithoutOptenv(std::string text) {
  constexpr std::string_view kOpening = "$(optenv ";
  const size_t start = text.find(kOpening);
  const size_t end = text.find(')', start);
  if (end == std::string::npos) return text;
  const std::string words = text.substr(start + kOpening.size(), end - start - kOpening.size());
  const std::pair<std::string, std::string> parts = absl::StrSplit(words, absl::MaxSplits(' ', 1));
  const std::string value = EnvironmentValue(parts.first.c_str());
  return text.replace(start, end + 1 - start, value.empty() ? parts.second : value);
}

// Nothing if a word is not a finite number.
std::optional<std::vector<double>> NumbersOf(const Element* element, const char* attribute) {
  std::vector<double> numbers;
  const std::string text = WithoutOptenv(TextOf(element, attribute));
  for (const std::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty())) {
    double& number = numbers.emplace_back();
    if (!absl::SimpleAtod(absl::StripSuffix(word, ","), &number) || !std::isfinite(number)) {
      return {};
    }
  }
  return numbers;
}

void SetNumbers(Element& element, const char* attribute, const std::vector<double>& numbers) {
  const auto exactly = [](std::string* text, double number) { *text += Format("{}", number); };
  element.SetAttribute(attribute, absl::StrJoin(numbers, " ", exactly).c_str());
}

// Leaves `count` numbers with one space between each two, or no attribute. As in PyBullet, further
// ones do not count.
absl::Status TidyNumbers(Element* element, const char* attribute, size_t count) {
  if (element == nullptr) return absl::OkStatus();
  std::optional<std::vector<double>> numbers = NumbersOf(element, attribute);
  if (numbers && numbers->empty()) {
    element->DeleteAttribute(attribute);
  } else if (numbers && numbers->size() >= count) {
    numbers->resize(count);
    SetNumbers(*element, attribute, *numbers);
  } else {
    return InvalidArgument("line {}: the {} of <{}> takes {} finite {}, not {}",
                           element->GetLineNum(), attribute, Printable(element->Name()), count,
                           count == 1 ? "number" : "numbers", Quoted(TextOf(element, attribute)));
  }
  return absl::OkStatus();
}

absl::Status TidyOrigin(Element& parent) {
  Element* origin = parent.FirstChildElement("origin");
  KILN_RETURN_IF_ERROR(TidyNumbers(origin, "xyz", 3));
  KILN_RETURN_IF_ERROR(TidyNumbers(origin, "rpy", 3));
  return TidyNumbers(origin, "quat_xyzw", 4);
}

// False if it is of a kind that cannot be drawn.
absl::StatusOr<bool> TidyShape(Element& shape) {
  const std::string kind(absl::StripPrefix(shape.Name(), "drake:"));
  shape.SetName(kind.c_str());
  if (kind == "ellipsoid") {
    const std::string radii =
        Format("{} {} {}", TextOf(&shape, "a"), TextOf(&shape, "b"), TextOf(&shape, "c"));
    shape.SetAttribute("scale", radii.c_str());
    KILN_RETURN_IF_ERROR(TidyNumbers(&shape, "scale", 3));
    shape.SetName("mesh");
    shape.SetAttribute("filename", std::string(UrdfDocument::kUnitSphere).c_str());
  } else if (kind == "mesh") {
    if (const auto scale = NumbersOf(&shape, "scale"); scale && scale->size() == 1) {
      SetNumbers(shape, "scale", std::vector(3, scale->front()));
    }
    KILN_RETURN_IF_ERROR(TidyNumbers(&shape, "scale", 3));
  } else if (kind == "box") {
    KILN_RETURN_IF_ERROR(TidyNumbers(&shape, "size", 3));
  } else if (kind == "sphere" || kind == "cylinder" || kind == "capsule") {
    KILN_RETURN_IF_ERROR(TidyNumbers(&shape, "radius", 1));
    KILN_RETURN_IF_ERROR(TidyNumbers(&shape, "length", 1));
  } else {
    return false;
  }
  return true;
}

struct MaterialTag {
  std::vector<double> rgba = {1, 1, 1, 1};
  std::string texture;
};

bool IsDefinition(const Element& material) {
  return !TextOf(material.FirstChildElement("color"), "rgba").empty() ||
         !TextOf(material.FirstChildElement("texture"), "filename").empty();
}

absl::StatusOr<MaterialTag> ReadMaterialTag(Element& material, LoadContext& context) {
  MaterialTag tag = {.texture = TextOf(material.FirstChildElement("texture"), "filename")};
  Element* color = material.FirstChildElement("color");
  const size_t given = NumbersOf(color, "rgba").value_or(tag.rgba).size();
  KILN_RETURN_IF_ERROR(TidyNumbers(color, "rgba", given == 3 ? 3 : 4));
  const std::vector<double> numbers = *NumbersOf(color, "rgba");
  if (std::ranges::any_of(numbers, [](double value) { return value > 1; })) {
    context.Warn(Format("the rgba {} is cut off at 1", Quoted(TextOf(color, "rgba"))));
  }
  std::ranges::transform(numbers, tag.rgba.begin(),
                         [](double value) { return std::clamp(value, 0.0, 1.0); });
  return tag;
}

class Tidier {
 public:
  Tidier(Element& robot, LoadContext& context) : robot_(robot), context_(context) {}

  absl::StatusOr<std::vector<UrdfDocument::JointTag>> Tidy() && {
    robot_.SetAttribute("name", "robot");
    robot_.SetAttribute("version", "1.1");  // It only adds to 1.0: capsules and quaternions.
    if (robot_.FirstChildElement("deformable") != nullptr) {
      KILN_RETURN_IF_ERROR(context_.Lose("PyBullet's <deformable> cannot be read"));
    }
    NoteMaterials(robot_);
    const std::vector<Element*> links = Children(robot_, "link");
    if (std::ranges::none_of(
            links, [](Element* link) { return link->FirstChildElement("visual") != nullptr; })) {
      // PyBullet draws these then, and some of its own robots rely on that.
      context_.Warn("no link has a <visual>, so its collision shapes are drawn");
      for (Element* link : links) {
        for (Element* collision : Children(*link, "collision")) collision->SetName("visual");
      }
    }
    for (Element* link : links) {
      for (Element* visual : Children(*link, "visual")) NoteMaterials(*visual);
    }
    std::vector<std::string> names;
    for (Element* link : links) {
      names.push_back(TextOf(link, "name"));
      if (names.back().empty()) {
        return InvalidArgument("line {}: a <link> has no name", link->GetLineNum());
      }
      KeepOnly(*link, {"visual"});
      for (Element* visual : Children(*link)) KILN_RETURN_IF_ERROR(TidyVisual(*link, *visual));
    }
    for (Element* joint : Children(robot_)) {
      if (absl::StripPrefix(joint->Name(), "drake:") == "joint") {
        KILN_RETURN_IF_ERROR(TidyJoint(*joint));
      }
    }
    KeepOnly(robot_, {"link", "joint"});
    // Drake's files take this link for granted.
    if (has_joint_to_world_ && !std::ranges::contains(names, "world")) {
      AddLink(names.emplace_back("world"));
    }
    AddRoot(names);
    return std::move(joints_);
  }

 private:
  // A name stands for the first material that has it. Each is read now, since its element may go.
  void NoteMaterials(Element& parent) {
    for (Element* material : Children(parent, "material")) {
      if (IsDefinition(*material)) {
        materials_.try_emplace(TextOf(material, "name"), ReadMaterialTag(*material, context_));
      }
    }
  }

  // urdfdom would put the first material of a name in place of each later one.
  absl::Status TidyMaterial(Element& visual) {
    Element* material = visual.FirstChildElement("material");
    std::optional<MaterialTag> tag;
    const std::string name = TextOf(material, "name");
    if (material != nullptr && IsDefinition(*material)) {
      KILN_ASSIGN_OR_RETURN(tag, ReadMaterialTag(*material, context_));
    } else if (!name.empty() && materials_.contains(name)) {
      KILN_ASSIGN_OR_RETURN(tag, materials_.at(name));
    } else if (!name.empty()) {
      context_.Warn(Format("the material {} is not defined", Quoted(name)));
    }
    KeepOnly(visual, {"origin", "geometry"});
    if (tag) {
      Element& own = *visual.InsertNewChildElement("material");
      own.SetAttribute("name", "");
      SetNumbers(*own.InsertNewChildElement("color"), "rgba", tag->rgba);
      own.InsertNewChildElement("texture")->SetAttribute("filename", tag->texture.c_str());
    }
    return absl::OkStatus();
  }

  absl::Status TidyVisual(Element& link, Element& visual) {
    Element* shape =
        tinyxml2::XMLHandle(visual).FirstChildElement("geometry").FirstChildElement().ToElement();
    bool is_drawn = false;
    if (shape != nullptr) {
      KILN_ASSIGN_OR_RETURN(is_drawn, TidyShape(*shape));
      if (!is_drawn) {
        KILN_RETURN_IF_ERROR(
            context_.Lose(Format("the link {} has a shape of the unknown kind {}",
                                 Quoted(TextOf(&link, "name")), Quoted(shape->Name()))));
      }
    }
    if (!is_drawn) {
      link.DeleteChild(&visual);
      return absl::OkStatus();
    }
    KILN_RETURN_IF_ERROR(TidyOrigin(visual));
    return TidyMaterial(visual);
  }

  // False if it has none that hold. In PyBullet, that is what a lower above the upper means.
  static bool TidyLimits(Element& joint) {
    Element* limit = joint.FirstChildElement("limit");
    if (limit == nullptr || !TidyNumbers(limit, "lower", 1).ok() ||
        !TidyNumbers(limit, "upper", 1).ok()) {
      return false;
    }
    limit->SetAttribute("effort", 0);
    limit->SetAttribute("velocity", 0);
    return (limit->Attribute("lower") != nullptr || limit->Attribute("upper") != nullptr) &&
           limit->DoubleAttribute("lower") <= limit->DoubleAttribute("upper");
  }

  absl::Status TidyJoint(Element& joint) {
    UrdfDocument::JointTag tag = {.name = TextOf(&joint, "name"), .type = TextOf(&joint, "type")};
    const std::string child = TextOf(joint.FirstChildElement("child"), "link");
    if (!child.empty() && !children_.insert(child).second) {
      context_.Warn(Format("the joint {} is left out, since the link {} has a parent already",
                           Quoted(tag.name), Quoted(child)));
      robot_.DeleteChild(&joint);
      return absl::OkStatus();
    }
    has_joint_to_world_ |= TextOf(joint.FirstChildElement("parent"), "link") == "world";
    if (const Element* pitch = joint.FirstChildElement("drake:screw_thread_pitch")) {
      tag.pitch = pitch->DoubleAttribute("value");
    }

    joint.SetName("joint");
    KILN_RETURN_IF_ERROR(TidyOrigin(joint));
    if (tag.type == "fixed") {
      KeepOnly(joint, {"parent", "child", "origin"});
    } else {
      const bool is_limited =
          (tag.type == "revolute" || tag.type == "prismatic") && TidyLimits(joint);
      KeepOnly(joint, {"parent", "child", "origin", "axis", "mimic", is_limited ? "limit" : ""});
      // Only this type takes an axis and no limits.
      if (!is_limited) joint.SetAttribute("type", "continuous");
      KILN_RETURN_IF_ERROR(TidyNumbers(joint.FirstChildElement("axis"), "xyz", 3));
      for (const char* attribute : {"multiplier", "offset"}) {
        KILN_RETURN_IF_ERROR(TidyNumbers(joint.FirstChildElement("mimic"), attribute, 1));
      }
      // Drake's planar joints slide in the XY plane, and name no axis.
      if (tag.type == "planar" && joint.FirstChildElement("axis") == nullptr) {
        joint.InsertNewChildElement("axis")->SetAttribute("xyz", "0 0 1");
      }
    }
    joints_.push_back(std::move(tag));
    return absl::OkStatus();
  }

  void AddLink(const std::string& name) {
    robot_.InsertNewChildElement("link")->SetAttribute("name", name.c_str());
  }

  // urdfdom takes only one tree.
  void AddRoot(const std::vector<std::string>& links) {
    AddLink(kRootLink);
    for (const std::string& link : links) {
      if (!children_.insert(link).second) continue;
      joints_.push_back({.name = kRootLink + link, .type = "fixed"});
      Element& joint = *robot_.InsertNewChildElement("joint");
      joint.SetAttribute("name", joints_.back().name.c_str());
      joint.SetAttribute("type", "fixed");
      joint.InsertNewChildElement("parent")->SetAttribute("link", kRootLink);
      joint.InsertNewChildElement("child")->SetAttribute("link", link.c_str());
    }
  }

  Element& robot_;
  LoadContext& context_;
  std::map<std::string, absl::StatusOr<MaterialTag>> materials_;
  std::vector<UrdfDocument::JointTag> joints_;
  // The links that have a parent.
  std::set<std::string> children_;
  bool has_joint_to_world_ = false;
};

// urdfdom only logs its errors, and goes on after some of them without the link's other visuals.
class UrdfdomErrors : public console_bridge::OutputHandler {
 public:
  UrdfdomErrors() { console_bridge::useOutputHandler(this); }
  ~UrdfdomErrors() override { console_bridge::restorePreviousOutputHandler(); }

  void log(const std::string& text, console_bridge::LogLevel level, const char* /*file*/,
           int /*line*/) override {
    // The first is the cause, and the second says where.
    if (level >= console_bridge::CONSOLE_BRIDGE_LOG_ERROR && texts_.size() < 2) {
      texts_.push_back(Printable(text));
    }
  }

  const std::vector<std::string>& texts() const { return texts_; }

 private:
  std::vector<std::string> texts_;
};

absl::Status ParseXml(std::string text, tinyxml2::XMLDocument& xml) {
  // Files have licences above their declaration, where XML allows nothing.
  const size_t start = text.find("<?xml ");
  const size_t end = text.find("?>", start);
  if (end != std::string::npos && start < text.find("<robot")) text.erase(start, end + 2 - start);
  if (xml.Parse(text.data(), text.size()) == tinyxml2::XML_SUCCESS) return absl::OkStatus();
  if (xml.ErrorID() == tinyxml2::XML_ELEMENT_DEPTH_EXCEEDED) {
    return InvalidArgument("its XML has more than {} levels of nesting",
                           TINYXML2_MAX_ELEMENT_DEPTH);
  }
  return InvalidArgument("line {}: its XML is damaged: {}", xml.ErrorLineNum(), xml.ErrorName());
}

}  // namespace

bool UsesXacro(std::string_view text) {
  tinyxml2::XMLDocument xml;
  if (!text.contains("<xacro:") || !ParseXml(std::string(text), xml).ok()) return false;
  // The word may be in a comment, as it is in many of xacro's own results.
  struct Finder : tinyxml2::XMLVisitor {
    bool is_found = false;
    bool VisitEnter(const Element& element, const tinyxml2::XMLAttribute* /*first*/) override {
      is_found |= std::string_view(element.Name()).starts_with("xacro:");
      return !is_found;
    }
  } finder;
  xml.Accept(&finder);
  return finder.is_found;
}

absl::StatusOr<UrdfDocument> ParseUrdf(std::string_view text, LoadContext& context) {
  tinyxml2::XMLDocument xml;
  KILN_RETURN_IF_ERROR(ParseXml(std::string(text), xml));
  Element* robot = xml.FirstChildElement("robot");
  if (robot == nullptr) return InvalidArgument("it is not a URDF, whose root is <robot>");
  const Element* compiler = tinyxml2::XMLHandle(robot)
                                .FirstChildElement("mujoco")
                                .FirstChildElement("compiler")
                                .ToElement();
  UrdfDocument document = {.mesh_folder = TextOf(compiler, "meshdir")};
  KILN_ASSIGN_OR_RETURN(document.joints, Tidier(*robot, context).Tidy());
  // Each link has one, by now.
  KILN_RETURN_IF_ERROR(kNodes.Check(document.joints.size()));

  tinyxml2::XMLPrinter tidy(nullptr, /*compact=*/true);
  robot->Accept(&tidy);
  const UrdfdomErrors errors;
  document.model = urdf::parseURDF(tidy.CStr());
  if (document.model != nullptr) {
    // They own each other, so a long chain would overflow the stack as it ends, and a loop leak.
    for (const auto& link : document.model->links_ | std::views::values) link->child_links.clear();
  }
  if (document.model == nullptr || !errors.texts().empty()) {
    return InvalidArgument("{}", absl::StrJoin(errors.texts(), ": "));
  }
  return document;
}

}  // namespace kiln
