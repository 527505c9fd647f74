/**
 * Words that stand for one another where tools are described and asked for, in English and Chinese, which most tools
 * are described in. One line is one group. It is for words that mean the same, not for those of one topic.
 */
import { makeSplitter } from "./Terms.ts"

const groups = `
create make new add open generate build 创建 生成
delete remove erase drop clear 删除
update edit modify change 更新 修改 编辑
get fetch retrieve read load obtain 获取 读取
search find lookup query discover locate 搜索 查询 检索
list show display enumerate 列表 列出
write save store export 写入 保存 导出
run execute launch start invoke 执行 运行
stop kill terminate cancel 停止 取消
copy duplicate clone 复制
move rename 移动
convert transform conversion 转换
check validate verify 检查 验证
analyze analysis analytics insight 分析
summarize summary overview digest 摘要 总结
recommend suggest recommendation suggestion advice 推荐
compare comparison difference diff 比较 对比
calculate compute calculator math arithmetic formula 计算
send post publish 发送 发布
translate translation language 翻译
scrape crawl extract 抓取
monitor track watch 监控
merge combine join 合并
login authenticate signin 登录
directory folder dir 目录
document doc 文档
documentation docs manual reference
spreadsheet excel xlsx sheet workbook 表格
presentation slide powerpoint ppt pptx deck 演示 幻灯
image picture photo img photograph 图片 图像
video clip footage 视频
audio sound voice speech 音频 语音
music song 音乐
movie film 电影
chart graph plot diagram visualization 图表
web website webpage site url internet online 网页 网站
url link 链接
browser navigate browse 浏览
email mail inbox 邮件
message chat sms 消息
calendar event meeting schedule appointment 日历 会议
task todo reminder 任务
note memo notebook 笔记
issue ticket bug
repository repo git 仓库
code program script programming 代码
command shell terminal 命令
database db sql
config configuration setting preference 配置
info information detail metadata 信息 详情
user account profile 用户
error exception failure 错误
file 文件
time date clock 时间 日期
latest recent current 最新 当前
weather forecast 天气
map location place address 地图 地址 位置
route direction navigation 路线 导航
travel trip journey vacation holiday 旅游 旅行
hotel accommodation lodging 酒店
car vehicle automobile 汽车
house home apartment 房屋
job career employment 招聘
company business corporation firm 公司 企业
buy purchase shop 购物 购买
price cost 价格
stock equity 股票
finance financial money 金融
crypto cryptocurrency
news headline 新闻
paper research study 论文 研究
learn course education lesson 学习 课程
law legal legislation 法律
health medical medicine 健康 医疗`

const split = makeSplitter()
const related = new Map<string, ReadonlyArray<string>>()
for (const line of groups.split("\n")) {
  const group = line.split(" ").flatMap((word) => split(word).slice(0, 1))
  for (const term of group) related.set(term, [...(related.get(term) ?? []), ...group])
}

/** The terms that are in a group with this one. */
export const of = (term: string): ReadonlyArray<string> => related.get(term) ?? []
