# The desks, apps, tables and columns that each tenant has, so that manifests can be checked with no
# token. `horus-sync catalogue` writes this file from HorusBI. You may edit it, but comments are lost.
format: 1
entries:
  - tenants: [3001, 3002]
    desks:
      Comercial: [Funil de Vendas, Margens, Resumo]
      Financeiro: [Fluxo de Caixa, Resumo]
      RH: [Folha de Pagamento]
    tables:
      DW Comercial:
        Metas:
          LOJA: text
          META: number
          REPRESENTANTE: text
        Resumo:
          LOJA: text
          TOTAL: number
        Vendas:
          CANAL: text
          DATA: date
          LOJA: text
          MARGEM: number
          REGIAO: text
          REPRESENTANTE: text
          VALOR: number
      DW Financeiro:
        Resumo:
          LOJA: text
          SALDO: number
      DW RH:
        Funcionarios:
          LOJA: text
          NOME: text
          SALARIO: number
