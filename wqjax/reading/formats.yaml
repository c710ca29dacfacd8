# How exports name their columns and spell their cells. Lists are separated by "|".

# The names of the columns that play each role, the best first. Case, spaces and punctuation do not count.
roles:
  station: >-
    station | station id | station code | station no | station number | site no | site id | site code | site number | site
    | MonitoringLocationIdentifier | Location_Identifier | monitoring location id
    | sample.samplingPoint.notation | samplingPoint.notation | sampling point | sample point | sample site | sampling site
    | monitoring station | monitoring site | monitoring location | location id | location code | stn | stn code | unique id
    | station name | site name | location | location name | messstelle | estación | estacion
    | 断面名称 | 站点名称 | 监测断面 | 监测站点 | 点位名称 | 测站名称 | 站名 | 监测点位 | 采样点 | 站点 | 断面 | 点位 | 站点编码 | 断面编码
  # Taken for the station only where there is no better column and the cells repeat.
  place: >-
    id | name | code | gauge | gage | well | well id | logger | sensor | sensor id | device | device id | buoy | point
    | river | stream | lake | reservoir | waterbody | ort | standort | 河流 | 河流名称
  time: >-
    datetime | timestamp | date and time | sample.sampleDateTime | sample datetime | phenomenonTime | DateTimeStamp
    | ActivityStartDate | ActivityStartDateTime | sample dt | sample date | sampling date | collection date | date sampled
    | date | dates | time | ds | sample time | sampling time | datum | zeitpunkt | zeit | fecha | data
    | 监测时间 | 检测时间 | 采样时间 | 数据时间 | 监测日期 | 采样日期 | 日期 | 时间 | month | week | day
  clock: >-
    ActivityStartTime/Time | Activity_StartTime | sample tm | sample time | sampling time | collection time | time sampled
    | time | time of day | clock | hour | uhrzeit | zeit | heure | hora | 时间 | 监测时间 | 采样时间 | 时
  zone: >-
    tz cd | ActivityStartTime/TimeZoneCode | Activity_StartTimeZone | sample start time datum cd
    | time zone | tz | utc offset | 时区
  year: year | yr | jahr | 年 | 年份
  month: month | monat | 月 | 月份
  week: week | 周 | 周次
  day: day | tag | 日
  minute: minute | 分
  depth: depth | depth m | sample depth | ActivityDepthHeightMeasure/MeasureValue
  half_day: am/pm
  variable: >-
    variable | CharacteristicName | Result_Characteristic | determinand.label | determinand.prefLabel | determinand
    | parameter | parameter name | variable name | characteristic | analyte | analyte name | constituent | param
    | indicator | measurement | metric | parm cd | parameter cd | parameter code | 监测项目 | 监测指标 | 指标 | 项目 | 参数 | 因子
  value: >-
    value | ResultMeasureValue | Result_Measure | result | result va | result value | observation | reading | measurement
    | measured value | concentration | val | wert | messwert | valeur | valor | 监测值 | 数值 | 浓度 | 结果 | 值
  unit: >-
    unit | units | ResultMeasure/MeasureUnitCode | Result_MeasureUnit | determinand.unit.label | unit of measure
    | result unit | result units | unit name | unit code | uom | einheit | unité | unidad | 单位
  indicator: indicator
  definition: determinand.definition
  fraction: ResultSampleFractionText | Result_SampleFraction | fraction | sample fraction
  form: MethodSpecificationName | MethodSpeciationName | Result_MethodSpeciation | speciation | method speciation
  statistic: StatisticalBaseCode | Result_StatisticalBase | statistic | statistic id | stat cd
  limit: >-
    DetectionQuantitationLimitMeasure/MeasureValue | DetectionLimit_MeasureA | rpt lev va | detection limit
    | reporting limit | method detection limit | mdl | lod | loq | 检出限
  limit_unit: DetectionQuantitationLimitMeasure/MeasureUnitCode | DetectionLimit_MeasureUnitA | detection limit unit
  # Tells replicates with equal values from a row that was exported twice.
  sample: sample no | sample number | sample id | replicate | rep | ActivityIdentifier | Activity_ActivityIdentifier

# Lines above the header that name the station, as "Site,DCL" or "Plot Title: Creek", or the time zone.
preamble:
  station: station | station name | station id | site | site name | site id | location | location name | plot title | 站点 | 站点名称
  zone: time zone | time offset

# The patterns below are regular expressions over lower-case text. Those for columns see the name's words.

not_variables: >-
  (.*\s)?(code|cd|id|identifier|no|nr|num|number|serial|sn|lat|latitude|lon|long|lng|longitude|easting|northing)
  |(lat|latitude|lon|longitude|utm|huc|unnamed|time|date)(\s.*|\d+)?|(sample\s)?(row|record|line|scan|obs|n)|index|level\s0|
  |elevation(\s(m|ft))?|altitude(\s(m|ft))?|(x|y)\s?coord\w*|doy|day\sof\s(year|week)|weekday|second|ms|.*timestamp|quarter|season
  |.*(序号|编号|编码|代码|经度|纬度|类别)

qualifiers:
  # A column that qualifies the value of a long table.
  column: >-
    censored|censor(ing)?(\scode)?|(result\s?|lab\s|data\s|value\s)?(qualifiers?|flags?|remarks?|sign|operator)(\s(cd|code))?
    |result\s?qualifier\snotation|(result\s)?(measurequalifiercode|resultdetectionconditiontext|resultdetectioncondition)
    |detection\scondition|non\s?detect|符号
  # What is added to a variable's name, at either end, to name its qualifier in a wide table.
  affix: cd|code|flag|flags|f|q|qc|qa|qf|qual|qualifier|quality|remark|remarks|rmk|sign|cens|censored|censor|status|标识|标记
  # A whole remark, or one of a list of them, so that "left bank" or "depth > 2 m" censors nothing.
  below: >-
    <=?|≤|<\s*[a-z]{2,4}|u|uj|nd|bdl|bql|bd|lt|left|lod|loq|less\s?than|not\sdetected.*|non.?detect(ed)?|detected\snot\squantified
    |(\w+\s){0,2}below\s(the\s)?(\w+\s)?(detect|quanti|report|limit|lo[dq]).*|未检出
  above: >-
    >=?|≥|>\s*[a-z]{2,4}|gt|right|greater\s?than|(\w+\s){0,2}above\s(the\s)?(\w+\s)?(quanti|operat|report|limit).*
  rejected: rejected|invalid|bad|<-[345]>

cells:
  missing: \W*|na|n/a|n\.a\.|nan|null|none|nil|missing|no\sdata|\#n/a|<na>|nat
  below: \*?(not\sdetected|non.?detect(ed)?)|<\s*[^\W\d][\w.\s]*|n\.?d\.?|n\.n\.|b\.?d\.?l\.?|bql|bl[do]q?|lo[dq]|below\s.*|未检出|低于检出限
  above: '>\s*[^\W\d][\w.\s]*|tntc'

# Rows to leave out: where a column with such a name holds such a cell.
exclusions:
  - reason: blanks and other quality-control samples
    column: activity\s?typecode|(sample|activity|qc)\s?(type|purpose)(\s\w+)?|type|样品类型
    cell: .*(blank|quality.control|spike|calibration|\bqa\b|\bqc\b|空白|质控).*
  - reason: blanks and other quality-control samples
    column: samp\stype\scd
    cell: "[123468b]"
  - reason: blanks and other quality-control samples
    column: (station|site|location|sample)(\s(id|name))?
    cell: ((field|trip|lab|equipment|method)[\s_-]?)?blank
  - reason: not samples of water
    column: medium\scd
    cell: "[a-vx-z][a-z]q?|..q"
  - reason: not samples of water
    column: activitymedianame|activity\smedia|medium|media|matrix|(sample\s)?samp(led|le)materialtype(\slabel)?
    cell: (?!.*\bwater\b.*).*(sediment|soil|tissue|biota|biological|fish|sludge).*|calibration.*
  - reason: rejected by the agency
    column: resultstatusidentifier|result\smeasurestatusidentifier|(result\s)?status
    cell: rejected|invalid

# Dates, once every separator is a hyphen.
dates:
  plain: "%Y-%m-%d | %d-%b-%Y | %d-%B-%Y | %b-%d-%Y | %B-%d-%Y | %Y-%b-%d | %d-%b-%y | %Y-%m | %m-%Y | %b-%Y | %B-%Y | %Y"
  day_first: "%d-%m-%Y | %d-%m-%y"
  month_first: "%m-%d-%Y | %m-%d-%y"

# Hours ahead of UTC.
zones: {
  z: 0, utc: 0, gmt: 0, wet: 0, west: 1, bst: 1, cet: 1, cest: 2, mez: 1, mesz: 2, eet: 2, eest: 3, hkt: 8, jst: 9,
  awst: 8, acst: 9.5, acdt: 10.5, aest: 10, aedt: 11, nzst: 12, nzdt: 13, gst: 10, chst: 10,
  nst: -3.5, ndt: -2.5, ast: -4, adt: -3, est: -5, edt: -4, cst: -6, cdt: -5, mst: -7, mdt: -6, pst: -8, pdt: -7,
  akst: -9, akdt: -8, hst: -10, hast: -10, hadt: -9, sst: -11
}
